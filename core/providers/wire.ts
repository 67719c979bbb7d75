/**
 * Reads provider JSON, in which any field may be missing, null or of another type.
 * @module
 */

import { isObject, type JsonObject } from "../protocol/json.ts";
import { tooLarge } from "../sse/parser.ts";

const MAX_BRACKETS = 1e6;

const NO_FIELDS: JsonObject = {};
const NO_ITEMS: readonly unknown[] = [];

/** The value if it is an object, else an empty one that must not be changed. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : NO_FIELDS;
}

/** The value if it is an array, else an empty one. */
export function asList(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : NO_ITEMS;
}

/** The value if it is a string, else an empty one. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Parses JSON, giving `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Like {@link parseJson}, for text of many megabytes. Two bytes of brackets
 * parse to some sixty of memory, so a limit on bytes alone is not enough.
 */
export function parseReply(text: string): unknown {
  if (
    text.length > MAX_BRACKETS &&
    text.split(/[[{]/, MAX_BRACKETS + 2).length > MAX_BRACKETS + 1
  ) throw tooLarge(`${MAX_BRACKETS} brackets in one value`);
  return parseJson(text);
}
