/**
 * One way to use a schema, whether it is plain JSON Schema or comes from a
 * Standard Schema library such as Zod, Valibot or ArkType.
 * @module
 */

import { failure } from "./error.ts";
import { isObject, type JsonSchema } from "./json.ts";
import { percentDecode } from "./percent.ts";
import { type Fault, validatorOf } from "./validator.ts";

/** The part of the Standard Schema interface that we use. */
export interface StandardSchema<Output = unknown> {
  /** See https://standardschema.dev. */
  readonly "~standard": {
    readonly vendor: string;
    readonly types?: { readonly output: Output };
    readonly validate: (
      value: unknown,
    ) => StandardResult<Output> | Promise<StandardResult<Output>>;
    readonly jsonSchema?: {
      readonly input: (options: { target: "draft-2020-12" }) => JsonSchema;
    };
  };
}

/** What a {@link StandardSchema} says of a value. */
export type StandardResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
    readonly issues: readonly {
      readonly message: string;
      readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
    }[];
  };

/** Plain JSON Schema, or a schema from a Standard Schema library. */
export type Schema<Output = unknown> = StandardSchema<Output> | JsonSchema;

/** The parsed value, or what is wrong with it, naming each field. */
export type Checked<Output> =
  | { value: Output; problem?: undefined }
  | { value?: undefined; problem: string };

/**
 * A schema that is ready to be sent and to check values.
 * @internal
 */
export interface CompiledSchema<Output = unknown> {
  /** Describes the values that `check` accepts. */
  json: JsonSchema;
  /** Validates a JSON value, and applies the library's defaults and transforms. */
  check(value: unknown): Checked<Output> | Promise<Checked<Output>>;
}

const MAX_PROBLEMS = 5;

/**
 * Prepares a schema.
 * @param subject Names the schema in an error, such as `The parameters of tool "x"`.
 * @throws {CogitatorError} `CONFIGURATION_ERROR` if it has no JSON Schema.
 */
export function compileSchema<Output>(
  schema: Schema<Output>,
  subject: string,
): CompiledSchema<Output> {
  // ArkType's schemas are functions.
  if ("~standard" in Object(schema)) {
    return fromStandard(schema as StandardSchema<Output>, subject);
  }
  if (!isObject(schema)) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject} must be a JSON Schema object or a Standard Schema.`,
    );
  }
  const faultsOf = validatorOf(schema);
  return {
    json: schema,
    check(value) {
      const faults = faultsOf(withoutPrototypes(value));
      return faults.length
        ? { problem: explain(faults) }
        : { value: value as Output };
    },
  };
}

function fromStandard<Output>(
  { "~standard": standard }: StandardSchema<Output>,
  subject: string,
): CompiledSchema<Output> {
  let json: JsonSchema;
  try {
    const { $schema: _, ...rest } = standard.jsonSchema!.input({
      target: "draft-2020-12",
    });
    json = rest;
  } catch (cause) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject} cannot be written as JSON Schema` +
        (standard.jsonSchema
          ? `: ${(cause as Error).message}. Use only types that JSON has.`
          : `. Use Zod 4.2 or later (not zod/mini), ArkType, Valibot wrapped in ` +
            `toStandardJsonSchema() from @valibot/to-json-schema, or plain JSON Schema.`),
      { cause },
    );
  }
  return {
    json,
    async check(value) {
      const result = await standard.validate(value);
      if (!result.issues) return { value: result.value };
      const problems = result.issues.slice(0, MAX_PROBLEMS).map((issue) =>
        at(
          Array.from(
            issue.path ?? [],
            (step) => String(typeof step === "object" ? step.key : step),
          ),
          issue.message,
        )
      );
      return { problem: problems.join("; ") };
    },
  };
}

// The validator asks `key in value`, which finds `constructor` on any object.
function withoutPrototypes(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutPrototypes);
  if (!isObject(value)) return value;
  const copy = Object.create(null);
  for (const key in value) copy[key] = withoutPrototypes(value[key]);
  return copy;
}

function explain(errors: Fault[]): string {
  // Each fault is also reported by every schema that encloses it.
  return errors
    .filter(({ keyword }) =>
      !/^(properties|items|\$ref|false|allOf|if)$/.test(keyword)
    )
    .slice(0, MAX_PROBLEMS)
    .map(({ instanceLocation, error }) =>
      at(instanceLocation.split("/").slice(1).map(percentDecode), error)
    )
    .join("; ") || errors[0].error;
}

function at(path: string[], message: string): string {
  return path.length ? `${path.join(".")}: ${message}` : message;
}
