/**
 * Defining a tool.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { ToolDefinition } from "../protocol/request.ts";
import type { AuthContext, SideEffect } from "../protocol/run.ts";
import {
  type CompiledSchema,
  compileSchema,
  type Schema,
} from "../protocol/schema.ts";
import { checkKeys, checkPositive } from "../runs/check.ts";
import type { AnyAgent } from "./agent.ts";
import type { RunContext, ToolContext } from "./tool_context.ts";

/** What a tool's `approver` is asked. */
export interface ApproverQuery<Args = JsonObject> {
  /** Who wants to decide. They have a `userId`. */
  auth: AuthContext;
  /** Whose run it is. */
  ownerId: string | undefined;
  /** That run's scope. */
  scope: unknown;
  /** What the tool would be run with. */
  args: Args;
}

/** What {@link tool} takes. */
export interface ToolConfig<Args = JsonObject, Deps = unknown> {
  /** Letters, digits, `_` and `-`; at most 64, and not starting with a digit or `-`. */
  name: string;
  /** Tells the model what the tool is for. */
  description: string;
  /** A name for people. */
  title?: string;
  /** The arguments, whose root is an object. Left out, there are none. */
  parameters?: Schema<Args>;
  /**
   * Does the work and gives a string or JSON. The model reads the message of a
   * `CogitatorError` thrown here; any other throw reads "Tool failed".
   */
  execute: (args: Args, context: ToolContext<Deps>) => unknown;
  /** What the result must fit. */
  outputSchema?: Schema;
  /** Whether a call waits for approval. A function gets validated arguments; a throw means yes. */
  requiresApproval?:
    | boolean
    | ((args: Args, context: RunContext<Deps>) => boolean | Promise<boolean>);
  /** Alone says who may approve. Setting it makes `requiresApproval` default to `true`. */
  approver?: (query: ApproverQuery<Args>) => boolean | Promise<boolean>;
  /**
   * What it touches. A call that may repeat such an effect waits for approval.
   * `[]` says that it only reads, so that a retried request may run it again.
   */
  sideEffects?: SideEffect[];
  /** Lets a call that was cut off run again, with the same `idempotencyKey`. */
  idempotent?: boolean;
  /** Milliseconds for one call, in place of the runtime's `toolTimeout`. */
  timeout?: number;
  /** Characters of the result, in place of the runtime's `maxToolResultLength`. */
  maxResultLength?: number;
  /** Agents that `execute` runs through `context.runAgent`, so that their calls can be decided. */
  agents?: readonly AnyAgent[];
}

/** A function that an agent can call. Make one with {@link tool}. */
export interface Tool<Args = JsonObject, Deps = unknown>
  extends Readonly<Omit<ToolConfig<Args, Deps>, "parameters">> {
  /** The arguments' schema, as it was given. */
  readonly parameters?: Schema;
  /** Checks the arguments. */
  readonly input: CompiledSchema;
  /** Checks the result. */
  readonly output?: CompiledSchema;
  /** What the model is told. */
  toJSON(): Required<Omit<ToolDefinition, "strict">>;
}

/** A tool with any arguments and deps. */
export type AnyTool = Tool<never, never>;

/** The options that say when a tool may run and within what bounds, whatever it does. */
export const POLICY_OPTIONS = [
  "requiresApproval",
  "approver",
  "sideEffects",
  "idempotent",
  "timeout",
  "maxResultLength",
] as const;

const OPTIONS: (keyof ToolConfig)[] = [
  "name",
  "description",
  "title",
  "parameters",
  "execute",
  "outputSchema",
  ...POLICY_OPTIONS,
  "agents",
];

/**
 * Defines a tool. To derive one from another, spread it: `tool({ ...add, name: "sum" })`.
 *
 * @example
 * ```ts
 * import { tool } from "@cognikit/core";
 * import { z } from "zod";
 *
 * const add = tool({
 *   name: "add",
 *   description: "Adds two numbers.",
 *   parameters: z.object({ a: z.number(), b: z.number() }),
 *   execute: ({ a, b }) => a + b,
 * });
 * ```
 *
 * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming what is wrong.
 */
export function tool<Args = JsonObject, Deps = unknown>(
  config: ToolConfig<Args, Deps>,
): Tool<Args, Deps> {
  const { name, description = "", parameters, outputSchema } = config;
  const subject = `Tool ${JSON.stringify(name)}`;
  const refuse = (fault: string): never => {
    throw failure("CONFIGURATION_ERROR", `${subject} ${fault}.`);
  };
  checkKeys(optionsOf(config), OPTIONS, subject);
  if (typeof name !== "string" || !/^[A-Za-z_][\w-]{0,63}$/.test(name)) {
    refuse(
      "needs a name of at most 64 letters, digits, _ and -, starting with a letter or _",
    );
  }
  if (typeof config.execute !== "function") refuse("needs an execute function");
  if (config.approver !== undefined && typeof config.approver !== "function") {
    refuse("has an approver that is not a function");
  }
  checkPositive(config.timeout, `${subject}: timeout`);
  checkPositive(config.maxResultLength, `${subject}: maxResultLength`);
  const input = compileSchema(
    parameters ?? { type: "object", properties: {} },
    `${subject}: parameters`,
  );
  if (input.json.type !== "object") {
    refuse('needs parameters whose root has type "object"');
  }
  return {
    ...config,
    description,
    input,
    output: outputSchema &&
      compileSchema(outputSchema, `${subject}: outputSchema`),
    // Read from `this`, so that a copy under another name is not sent under this one.
    toJSON() {
      const { name, description } = this;
      return { name, description, parameters: input.json };
    },
  };
}

/** Leaves out what {@link tool} made for a tool that is spread into `config`. */
function optionsOf(config: object): object {
  const { input, output, toJSON: _, ...options } = config as Partial<Tool>;
  // A schema given as `input` or `output` is a mistake, and must not pass unheeded.
  const isMistaken = (schema?: Partial<CompiledSchema>): boolean =>
    schema !== undefined && !schema?.json;
  return {
    ...options,
    ...isMistaken(input) && { input },
    ...isMistaken(output) && { output },
  };
}
