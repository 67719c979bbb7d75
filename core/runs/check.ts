/**
 * Checks on values that an app passes in code.
 * @module
 */

import { type ErrorCode, failure } from "../protocol/error.ts";

/** The longest thread id or user id. */
export const MAX_ID_LENGTH = 256;

/** Refuses an id that is given but is not a short, non-empty string. */
export function checkId(value: unknown, name: string): void {
  if (value === undefined) return;
  if (typeof value !== "string" || !value || value.length > MAX_ID_LENGTH) {
    throw failure(
      "INVALID_INPUT",
      `${name} must be a string of 1 to ${MAX_ID_LENGTH} characters.`,
    );
  }
}

/** Refuses a number that is given but is not above zero. */
export function checkPositive(
  value: unknown,
  name: string,
  code: ErrorCode = "CONFIGURATION_ERROR",
): void {
  if (value === undefined || (typeof value === "number" && value > 0)) return;
  throw failure(
    code,
    `${name} must be a positive number, not ${String(value)}.`,
  );
}

/** Refuses a setting that does not exist, since a misspelt safeguard is no safeguard. */
export function checkKeys(
  settings: object,
  known: readonly string[],
  subject: string,
): void {
  const unknown = Object.keys(settings).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw failure(
    "CONFIGURATION_ERROR",
    `${subject} has no option "${unknown}". Its options are: ${
      known.join(", ")
    }.`,
  );
}
