/**
 * Rewrites a JSON Schema into the subset that Anthropic can enforce.
 * @module
 */

import { isObject, type JsonObject } from "../../protocol/json.ts";

const UNENFORCED =
  /^(m(in|ax)(imum|Length|Items|Properties)|exclusiveM.*|multipleOf|pattern|uniqueItems)$/;

/** Closes objects, and moves bounds into descriptions, where the model still reads them. */
export function enforceable(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(enforceable);
  if (!isObject(schema)) return schema;
  const kept: [string, unknown][] = [];
  const bounds: JsonObject = {};
  for (let [key, value] of Object.entries(schema)) {
    if (UNENFORCED.test(key) && !(key === "minItems" && +value! < 2)) {
      bounds[key] = value;
      continue;
    }
    if (/^(items|prefixItems|(any|all|one)Of)$/.test(key)) {
      value = enforceable(value);
    } else if (/^(properties|\$defs|definitions)$/.test(key)) {
      value = Object.fromEntries(
        Object.entries(value!).map(([name, of]) => [name, enforceable(of)]),
      );
    }
    kept.push([key === "oneOf" ? "anyOf" : key, value]);
  }
  const result = Object.fromEntries(kept);
  if (result.properties) result.additionalProperties ??= false;
  if (Object.keys(bounds).length) {
    result.description = `${result.description ?? ""} ${JSON.stringify(bounds)}`
      .trim();
  }
  return result;
}
