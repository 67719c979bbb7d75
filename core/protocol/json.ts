/**
 * Untyped JSON values, as they come off the wire.
 * @module
 */

/** A JSON object whose fields have not been checked. */
export type JsonObject = Record<string, unknown>;

/** A JSON Schema document. */
export type JsonSchema = JsonObject;

/** Whether `value` is an object and neither `null` nor an array. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * The deepest nesting that we take from a model or a client. `JSON.parse`
 * reads far deeper values than `JSON.stringify` or a validator can then walk.
 */
export const MAX_JSON_DEPTH = 64;

/** Whether `value` nests arrays and objects more than `limit` levels deep. */
export function isTooDeep(
  value: unknown,
  limit: number = MAX_JSON_DEPTH,
): boolean {
  if (typeof value !== "object" || value === null) return false;
  return limit === 0 ||
    Object.values(value).some((child) => isTooDeep(child, limit - 1));
}

/** A value as it will read back from a store. Throws if it is not JSON. */
export function asJson<T>(value: T): T {
  if (typeof value === "string") return value;
  const text = JSON.stringify(value);
  return text === undefined ? undefined as T : JSON.parse(text);
}
