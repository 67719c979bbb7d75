/**
 * Unguessable identifiers.
 * @module
 */

import { webCrypto } from "./web_crypto.ts";

/** Gives a version 4 UUID. */
export function randomUUID(): string {
  // Node's is a tree of twenty strings, ten times the size. This makes it one.
  return webCrypto()!.randomUUID().toLowerCase();
}

/** Gives `<prefix>_<random UUID>`. */
export function generateId(prefix: string = "id"): string {
  return `${prefix}_${randomUUID()}`;
}
