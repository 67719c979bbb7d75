/**
 * Checks a request's input against its operation's schema.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import {
  isTooDeep,
  type JsonObject,
  type JsonSchema,
  MAX_JSON_DEPTH,
} from "../protocol/json.ts";
import { percentDecode } from "../protocol/percent.ts";
import { type Fault, validatorOf } from "../protocol/validator.ts";

const validators = new WeakMap<JsonSchema, (input: unknown) => Fault[]>();
const MAX_FIELD_LENGTH = 100;

/** A 400 `INVALID_INPUT`. The message should name the field. */
export function invalid(message: string): CogitatorError {
  return failure("INVALID_INPUT", message);
}

/** Refuses input that is nested too deeply or does not fit `schema`, naming the field. */
export function validate(schema: JsonSchema, input: unknown): void {
  if (isTooDeep(input)) {
    throw invalid(
      `The body is nested more than ${MAX_JSON_DEPTH} levels deep.`,
    );
  }
  if (!validators.has(schema)) validators.set(schema, validatorOf(schema));
  const errors = validators.get(schema)!(input);
  if (errors.length) throw invalid(explain(schema, errors));
}

/** A fault is listed after each schema that encloses it; the deepest says the most. */
function explain(schema: JsonSchema, errors: Fault[]): string {
  const depth = (unit: Fault): number =>
    unit.instanceLocation.split("/").length;
  const faults = errors.filter(({ keyword }) =>
    !/^((additionalP|p)roperties|items|anyOf|oneOf|allOf|if)$/.test(keyword)
  );
  const fault = faults.reduce(
    (best, next) =>
      depth(next) > depth(best) ||
        (depth(next) === depth(best) && best.keyword === "type")
        ? next
        : best,
    faults[0] ?? errors[0],
  );
  const steps = fault.instanceLocation.split("/").slice(1).map(percentDecode);
  if (fault.keyword === "required") steps.push(fault.error.split('"')[1]);
  const field = steps.join(".").slice(0, MAX_FIELD_LENGTH) || "The body";
  const rule = ruleAt(schema, fault);
  switch (fault.keyword) {
    case "required":
      return `${field} is required.`;
    case "type": {
      const types = faults.filter((other) =>
        other.keyword === "type" &&
        other.instanceLocation === fault.instanceLocation
      ).flatMap((other) => ruleAt(schema, other) as string);
      return `${field} must be of type ${types.join(" or ")}.`;
    }
    case "enum":
      return `${field} must be one of: ${(rule as string[]).join(", ")}.`;
    case "minimum":
      return `${field} must be at least ${rule}.`;
    case "exclusiveMinimum":
      return `${field} must be more than ${rule}.`;
    case "maximum":
      return `${field} must be at most ${rule}.`;
    case "maxLength":
      return `${field} must be at most ${rule} characters long.`;
    case "maxItems":
      return `${field} must have at most ${rule} items.`;
  }
  return rule === "\\S" || (rule === 1 && fault.keyword.startsWith("min"))
    ? `${field} must not be empty.`
    : `${field}: ${fault.error}`;
}

function ruleAt(schema: JsonSchema, { keywordLocation }: Fault): unknown {
  return keywordLocation.split("/").slice(1).reduce<unknown>(
    (part, step) => (part as JsonObject | undefined)?.[step],
    schema,
  );
}

/**
 * Reads the parameters that `schema` lists from a query string. An empty
 * value counts as absent, and a repeated one takes the last.
 */
export function readQuery(
  schema: JsonSchema | undefined,
  query: string,
): JsonObject {
  const input: JsonObject = {};
  const sent = new URLSearchParams(query);
  const fields = (schema?.properties ?? {}) as Record<string, JsonSchema>;
  for (const [name, { type }] of Object.entries(fields)) {
    const value = sent.getAll(name).at(-1);
    if (!value) continue;
    const numeric = type === "integer" && /^-?\d{1,15}$/.test(value);
    input[name] = numeric ? Number(value) : value;
  }
  return input;
}
