/**
 * Short, stable names for JSON values.
 * @module
 */

import { isObject } from "./json.ts";
import { webCrypto } from "./web_crypto.ts";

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
  const hash = await webCrypto!.subtle.digest(
    "SHA-256",
    new TextEncoder().encode(text),
  );
  return Array.from(
    new Uint8Array(hash),
    (byte) => byte.toString(16).padStart(2, "0"),
  ).join("");
}
