/**
 * Unguessable identifiers.
 * @module
 */

import { webCrypto } from "./web_crypto.ts";

/** Gives a version 4 UUID. */
export function randomUUID(): string {
  return webCrypto!.randomUUID();
}

/** Gives `<prefix>_<random UUID>`. */
export function generateId(prefix: string = "id"): string {
  return `${prefix}_${randomUUID()}`;
}
