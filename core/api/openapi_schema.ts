/**
 * The table's JSON Schemas, as OpenAPI 3.0 writes them and one server limits them.
 * @module
 */

import type { JsonSchema } from "../protocol/json.ts";
import type { RouteContext } from "./context.ts";
import type { Operation } from "./operation.ts";

type Fields = Record<string, JsonSchema | undefined>;

/** Rewrites the keywords of JSON Schema 2020-12 that OpenAPI 3.0 lacks or spells otherwise. */
export function toDialect(schema: JsonSchema): JsonSchema {
  const result: JsonSchema = {};
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword === "properties") {
      result.properties = Object.fromEntries(
        Object.entries(value as Fields)
          .map(([name, field]) => [name, toDialect(field!)]),
      );
    } else if (/^(any|one|all)Of$/.test(keyword)) {
      result[keyword] = (value as JsonSchema[]).map(toDialect);
    } else if (/^(items|not|additionalProperties)$/.test(keyword)) {
      result[keyword] = typeof value === "object"
        ? toDialect(value as JsonSchema)
        : value;
    } else if (/^exclusiveM/.test(keyword)) {
      result[keyword] = true;
      result[keyword.slice("exclusive".length).toLowerCase()] = value;
    } else if (keyword === "const") result.enum = [value];
    else if (keyword === "type") Object.assign(result, typeOf([value].flat()));
    else result[keyword] = value;
  }
  return result;
}

function typeOf(types: unknown[]): JsonSchema {
  const choices = types.map((type) =>
    type === "null"
      ? { type: "string", nullable: true, enum: [null] }
      : { type }
  );
  return choices.length === 1 ? choices[0] : { anyOf: choices };
}

/** An operation's input, with the server's limits as defaults and only the `context` that it accepts. */
export function inputSchema(
  { input, group }: Operation,
  { limits = {}, acceptContext }: RouteContext,
): JsonSchema | undefined {
  if (!input) return undefined;
  // The table's schemas share their parts, which a structured clone would too.
  const schema: JsonSchema = JSON.parse(JSON.stringify(input));
  const fields = fieldsOf(schema);
  const options = fieldsOf(fields.options);
  for (
    const [field, cap] of [
      [group === "swarms" ? fields.timeout : undefined, limits.swarmTimeout],
      [options.maxIterations, limits.workflowMaxIterations],
      [options.maxConcurrency, limits.workflowMaxConcurrency],
    ] as const
  ) {
    if (!field || cap === undefined) continue;
    field.default = cap;
    field.description = `A value above ${cap} is lowered to it.`;
  }
  if (fields.context && acceptContext !== true) {
    fields.context.additionalProperties = false;
    fields.context.properties = Object.fromEntries(
      (acceptContext || []).map((key) => [key, {}]),
    );
  }
  // Swagger UI would otherwise offer a body with every optional field filled in.
  if (fields.input?.anyOf) schema.example = { input: "Hello" };
  return schema;
}

function fieldsOf(schema: JsonSchema | undefined): Fields {
  return (schema?.properties ?? {}) as Fields;
}
