/**
 * Where the runtime reports what it does not show to clients.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";

/** `console` fits. A caught error is in `fields.error`. */
export interface Logger {
  /** Something was given up on purpose, such as an evicted thread. */
  warn(message: string, fields?: JsonObject): void;
  /** Something failed, and the client was told less than this. */
  error(message: string, fields?: JsonObject): void;
}
