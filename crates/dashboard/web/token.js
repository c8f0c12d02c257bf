// The token in the address that a local dashboard prints.
//
// It is kept in localStorage, which only this host and port can read. A cookie would be sent to
// every port of the host.

const KEY = 'token';

let token = '';

/** Keeps the address's token, and takes it out of the address so that a copied link lacks it. */
export function takeToken() {
  const address = new URL(location.href);
  token = address.searchParams.get(KEY) ?? '';
  if (token) {
    address.searchParams.delete(KEY);
    history.replaceState(null, '', address);
  }
  try {
    if (token) localStorage.setItem(KEY, token);
    else token = localStorage.getItem(KEY) ?? '';
  } catch {
    // Storage is switched off, so the token lasts as long as this page.
  }
}

export function currentToken() {
  return token;
}

/** @param {() => void} listener Called when another tab has opened the address of a new run. */
export function onNewToken(listener) {
  addEventListener('storage', ({ key, newValue }) => {
    if (key !== KEY || !newValue) return;
    token = newValue;
    listener();
  });
}
