/**
 * Idempotency keys for code that may run in a browser.
 * @module
 */

import { webCrypto } from "../protocol/web_crypto.ts";

/**
 * A version 4 UUID. Pages served over plain HTTP have no `crypto.randomUUID`,
 * and React Native has only `Math.random`.
 */
export function uuid(): string {
  const bytes = webCrypto()?.getRandomValues(new Uint8Array(36));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(
    /x/g,
    (_, at) => ((bytes?.[at] ?? Math.random() * 16) & 15).toString(16),
  );
}
