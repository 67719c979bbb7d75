/**
 * Short, stable names for JSON values.
 * @module
 */

import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import { isObject } from "./json.ts";
import { webCrypto } from "./web_crypto.ts";

/** Web Crypto is faster by the byte, but each call costs a trip to a worker thread. */
const NATIVE_FROM = 4_096;

/** The SHA-256 of a JSON value, in hex. The order of an object's keys does not count. */
export async function digest(value: unknown): Promise<string> {
  const text = JSON.stringify(
    value,
    (_, child) =>
      isObject(child)
        ? Object.fromEntries(
          Object.entries(child).sort(([a], [b]) => a < b ? -1 : 1),
        )
        : child,
  );
  const bytes = new TextEncoder().encode(text);
  return bytesToHex(
    bytes.length < NATIVE_FROM
      ? sha256(bytes)
      : new Uint8Array(await webCrypto()!.subtle.digest("SHA-256", bytes)),
  );
}
