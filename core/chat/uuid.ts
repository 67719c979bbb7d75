/**
 * Idempotency keys for code that may run in a browser.
 * @module
 */

import { getRandomValues } from "uncrypto";

/** A version 4 UUID. Pages served over plain HTTP have no `crypto.randomUUID`. */
export function uuid(): string {
  const bytes = getRandomValues(new Uint8Array(36));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx"
    .replace(/x/g, (_, at) => (bytes[at] % 16).toString(16));
}
