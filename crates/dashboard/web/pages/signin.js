// Asking for a token.

import { request } from '../api.js';
import { h } from '../dom.js';
import { commandLine } from '../parts.js';

/** @param {string} [refusal] Why the last token was not accepted. */
export function signInForm(refusal) {
  const input = { name: 'token', type: 'password', required: true, autocomplete: 'off' };
  return h(
    'form.card.body.signin',
    { method: 'post', 'data-key': 'signin' },
    h('h1', {}, 'Sign in'),
    h('p', {}, 'Paste a token for the hub’s cluster. You will see what it lets you list.'),
    h('label', {}, h('span', {}, 'Kubernetes token'), h('input', input)),
    refusal && h('p.cause.bad', { role: 'alert' }, refusal),
    h('button.button.primary', { type: 'submit' }, 'Sign in'),
    h('p.muted', {}, 'A service account’s token will do:'),
    commandLine('kubectl create token NAME -n NAMESPACE'),
  );
}

/** What a local dashboard shows to a browser that lacks this run's token. */
export function addressNotice() {
  return h(
    'div.card.body.signin',
    { 'data-key': 'address' },
    h('h1', {}, 'Open the printed address'),
    h('p', {}, 'The dashboard printed an address that ends in ?token=… when it started. Each run has a new one.'),
  );
}

/** @param {HTMLFormElement} form */
export function signIn(form) {
  const body = JSON.stringify({ token: new FormData(form).get('token') });
  form.reset();
  return request('/session', { method: 'POST', headers: { 'content-type': 'application/json' }, body });
}

export function signOut() {
  return request('/session', { method: 'DELETE' });
}
