/**
 * Unguessable identifiers.
 * @module
 */

// Node 18 has no global `crypto`; this resolves to each runtime's own.
import { randomUUID } from "uncrypto";

export { randomUUID };

/** Gives `<prefix>_<random UUID>`. */
export function generateId(prefix: string = "id"): string {
  return `${prefix}_${randomUUID()}`;
}
