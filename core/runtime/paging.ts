/**
 * Page sizes and cursors.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { failure } from "../protocol/error.ts";

/** Which page of a listing to give. */
export interface PageOptions {
  /** How many items, from 1 to 1000. */
  limit?: number;
  /** The `nextCursor` of the previous page. */
  cursor?: string;
}

/** Refuses a page size outside 1 to 1000. */
export function checkLimit(limit: number | undefined): void {
  if (limit === undefined) return;
  if (Number.isInteger(limit) && limit >= 1 && limit <= 1000) return;
  throw failure("INVALID_INPUT", "limit must be an integer from 1 to 1000.");
}

/**
 * Makes a cursor that only `listing` takes back. The check finds mistakes; it
 * is no secret, and none is needed, since a cursor grants nothing.
 */
export async function toCursor(
  listing: unknown,
  position: unknown,
): Promise<string> {
  const text = btoa(encodeURIComponent(JSON.stringify(position)))
    .replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return (await digest([listing, text])).slice(0, 12) + text;
}

/** Whether `value` can be a place in a log or a list, or a time. */
export function isPlace(value: unknown): value is number {
  return Number.isSafeInteger(value) && value as number >= 0;
}

/**
 * Reads the position in a cursor that {@link toCursor} made for this listing.
 * @param fits Whether a position has the listing's shape: anyone can forge the check.
 */
export async function fromCursor<T>(
  listing: unknown,
  cursor: string | undefined,
  fits: (position: T) => boolean,
): Promise<T | undefined> {
  if (cursor === undefined) return undefined;
  try {
    const text = cursor.slice(12).replaceAll("-", "+").replaceAll("_", "/");
    const position = JSON.parse(decodeURIComponent(atob(text)));
    if (fits(position) && cursor === await toCursor(listing, position)) {
      return position;
    }
  } catch { /* Refused below. */ }
  throw failure("INVALID_INPUT", "cursor is not one that this listing gave.");
}
