// The stream of changes, and whether it can be believed.

import { apiLink } from './api.js';

/** The server speaks every 5 seconds. */
const SILENCE_MS = 12_000;
const RETRY_MS = 2_000;

/**
 * @typedef {object} Listener
 * @property {(status: Api['Status']) => void} onStatus
 * @property {() => void} onChange
 * @property {() => void} onBreak The stream has ended or gone silent, and will be opened again.
 */

export class Live {
  /** @type {EventSource | undefined} */
  #source;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #listener;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
  }

  open() {
    this.close();
    this.#source = new EventSource(apiLink('/changes'));
    this.#source.addEventListener('status', (event) => {
      this.#after(SILENCE_MS, () => this.#break());
      this.#listener.onStatus(JSON.parse(event.data));
    });
    this.#source.addEventListener('change', () => this.#listener.onChange());
    this.#source.addEventListener('error', () => this.#break());
    this.#after(SILENCE_MS, () => this.#break());
  }

  close() {
    clearTimeout(this.#timer);
    this.#source?.close();
  }

  #break() {
    this.close();
    this.#after(RETRY_MS, () => this.open());
    this.#listener.onBreak();
  }

  /**
   * @param {number} delay
   * @param {() => void} action
   */
  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }
}
