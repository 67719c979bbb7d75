/**
 * The table's JSON Schemas, as OpenAPI 3.0 writes them and one server limits them.
 * @module
 */

import { asJson, type JsonSchema } from "../protocol/json.ts";
import { percentDecode } from "../protocol/percent.ts";
import type { AnyWorkflow } from "../workflows/workflow.ts";
import type { RouteContext } from "./context.ts";
import type { Operation } from "./operation.ts";
import { DEFAULT_ROLES } from "./policy.ts";

type Fields = Record<string, JsonSchema | undefined>;

/** The keywords that OpenAPI 3.0 takes as they are. */
const SHARED =
  /^(title|description|default|example|format|pattern|enum|required|multipleOf|uniqueItems|readOnly|writeOnly|deprecated|(min|max)(imum|Length|Items|Properties))$/;

/**
 * Rewrites JSON Schema 2020-12 as OpenAPI 3.0 spells it. A rule that it cannot
 * express is left out.
 * @param refer Gives what takes the place of a `$ref`.
 */
export function toDialect(
  schema: JsonSchema | boolean,
  refer: (ref: string) => JsonSchema = ($ref) => ({ $ref }),
): JsonSchema {
  if (typeof schema === "boolean") return schema ? {} : { not: {} };
  if (schema.$ref) return refer(schema.$ref as string);
  const inner = (part: unknown): JsonSchema =>
    toDialect(part as JsonSchema, refer);
  const result: JsonSchema = {};
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword === "properties") {
      result.properties = Object.fromEntries(
        Object.entries(value as Fields)
          .map(([name, field]) => [name, inner(field)]),
      );
    } else if (/^(any|one|all)Of$/.test(keyword)) {
      result[keyword] = (value as JsonSchema[]).map(inner);
    } else if (keyword === "additionalProperties") {
      if (schema.patternProperties) continue;
      result[keyword] = typeof value === "object" ? inner(value) : value;
    } else if (keyword === "items") {
      if (!schema.prefixItems) result.items = inner(value);
    } else if (keyword === "not") result.not = inner(value);
    else if (keyword === "const") result.enum = [value];
    else if (keyword === "type") Object.assign(result, typeOf([value].flat()));
    else if (SHARED.test(keyword)) result[keyword] = value;
  }
  for (const [bound, sign] of [["Minimum", 1], ["Maximum", -1]] as const) {
    const [open, closed] = [`exclusive${bound}`, bound.toLowerCase()];
    const value = schema[open] as number | undefined;
    if (value === undefined) continue;
    if (sign * (schema[closed] as number) > sign * value) continue;
    Object.assign(result, { [open]: true, [closed]: value });
  }
  if (result.type === "array") result.items ??= {};
  if (!Object(result.required).length) delete result.required;
  return result;
}

/**
 * Adds a workflow's `input` to `schemas` as `name`, with a component of its own
 * for each part that it refers to.
 */
export function addWorkflowInput(
  { input }: AnyWorkflow,
  name: string,
  schemas: Record<string, JsonSchema>,
): JsonSchema {
  const declared = input?.json ?? {};
  const names = new Map<string, string>();
  function refer(ref: string): JsonSchema {
    if (!names.has(ref)) {
      const part = `${name}Part${names.size + 1}`;
      names.set(ref, part);
      schemas[part] = toDialect(partAt(declared, ref), refer);
    }
    return { $ref: `#/components/schemas/${names.get(ref)}` };
  }
  schemas[name] = toDialect({
    ...declared,
    type: "object",
    properties: { input: {}, ...fieldsOf(declared) },
    patternProperties: undefined,
    additionalProperties: false,
  }, refer);
  return { $ref: `#/components/schemas/${name}` };
}

/** Follows a JSON pointer. Any other kind of reference allows anything. */
function partAt(root: JsonSchema, ref: string): JsonSchema {
  if (!/^#(\/|$)/.test(ref)) return {};
  return ref.split("/").slice(1).reduce(
    (part, step) =>
      Object(part)[
        percentDecode(step).replaceAll("~1", "/").replaceAll("~0", "~")
      ] ?? {},
    root,
  );
}

function typeOf(types: unknown[]): JsonSchema {
  const choices = types.map((type) =>
    type === "null"
      ? { type: "string", nullable: true, enum: [null] }
      : { type, ...type === "array" && types.length > 1 && { items: {} } }
  );
  return choices.length === 1 ? choices[0] : { anyOf: choices };
}

/** An operation's input, with the server's limits as defaults and only the `context` and roles that it accepts. */
export function inputSchema(
  { input, group }: Operation,
  { limits = {}, acceptContext, threadMessageRoles = DEFAULT_ROLES }:
    RouteContext,
): JsonSchema | undefined {
  if (!input) return undefined;
  // The table's schemas share their parts, which a structured clone would too.
  const schema = asJson(input);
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
    narrowContext(fields.context, acceptContext || []);
  }
  if (fields.role) fields.role.enum = threadMessageRoles;
  // The table leaves this rule to a check, whose message is clearer.
  if (fields.fromMessageId) {
    schema.anyOf = [
      { required: ["input"], not: { required: ["fromMessageId"] } },
      { required: ["fromMessageId", "threadId"] },
    ];
  }
  // Swagger UI would otherwise offer a body with every optional field filled in.
  if (fields.input?.anyOf) schema.example = { input: "Hello" };
  return schema;
}

/** AG-UI's `context` is `null` or a list, in which each `description` is a key. */
function narrowContext(context: JsonSchema, keys: readonly string[]): void {
  const [list] = (context.anyOf ?? []) as JsonSchema[];
  if (!list) {
    context.additionalProperties = false;
    context.properties = Object.fromEntries(keys.map((key) => [key, {}]));
  } else if (keys.length) {
    fieldsOf(list.items as JsonSchema).description!.enum = keys;
  } else list.maxItems = 0;
}

function fieldsOf(schema: JsonSchema | undefined): Fields {
  return (schema?.properties ?? {}) as Fields;
}
