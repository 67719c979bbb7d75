/**
 * The JSON Schema validator, made safe for values that a stranger wrote.
 * @module
 */

import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { isObject, type JsonSchema } from "./json.ts";

/** One way in which a value does not fit. */
export type Fault = OutputUnit;

/** The longest list under `uniqueItems`, unless its schema has a `maxItems`. */
const MAX_UNIQUE_ITEMS = 1_000;

const TOO_MANY: Fault = {
  keyword: "",
  keywordLocation: "#",
  instanceLocation: "#",
  error: "It has too many wrong fields to list.",
};

/** The validator compares every pair of items, even in a list that is too long. */
function boundUniqueItems(_key: string, part: unknown): unknown {
  if (!isObject(part) || part.uniqueItems !== true) return part;
  const { uniqueItems, ...rest } = part;
  const { maxItems = MAX_UNIQUE_ITEMS, allOf = [] } = part;
  const rule = { if: { maxItems }, then: { uniqueItems } };
  return { ...rest, maxItems, allOf: [...allOf as unknown[], rule] };
}

/** Makes a function that lists a value's faults, each after those of the schemas around it. */
export function validatorOf(schema: JsonSchema): (value: unknown) => Fault[] {
  // The validator writes notes into its schema, and wants no part used twice.
  const copy = JSON.parse(JSON.stringify(schema), boundUniqueItems);
  const validator = new Validator(copy, "2020-12");
  return (value) => {
    try {
      return validator.validate(value).errors;
    } catch (error) {
      // It passes its faults on as arguments, of which a call takes only so many.
      if (error instanceof RangeError) return [TOO_MANY];
      throw error;
    }
  };
}
