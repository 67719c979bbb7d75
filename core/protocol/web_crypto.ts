/**
 * The runtime's Web Crypto.
 * @module
 */

// Node 18 has no global `crypto`, so this resolves to `node:crypto` there. It
// reads nothing of the object while loading, since React Native has none at all.
import { crypto } from "@noble/hashes/crypto";

/** Absent on React Native. Pages served over plain HTTP have only its `getRandomValues`. */
export function webCrypto(): typeof globalThis.crypto | undefined {
  // Read at each call, so that the build for Node can put off loading it.
  return crypto;
}
