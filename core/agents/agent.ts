/**
 * Defining an agent.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { ToolResult } from "../protocol/message.ts";
import type { GenerationOptions } from "../protocol/request.ts";
import {
  type CompiledSchema,
  compileSchema,
  type Schema,
} from "../protocol/schema.ts";
import { checkKeys, checkPositive } from "../runs/check.ts";
import { faultOf } from "./answer.ts";
import type { ModelRef } from "./host.ts";
import type { Input } from "./messages.ts";
import { type AnyTool, type Tool, tool } from "./tool.ts";
import type { RunContext } from "./tool_context.ts";

/** A value, or a promise of it. */
export type Awaitable<T> = T | Promise<T>;

/** What may differ from run to run. */
export interface AgentSettings<Deps = unknown> {
  /** The system prompt. No client ever sees it. */
  instructions?: string;
  /** The model, or a list in which each is tried when those before it fail. */
  model?: ModelRef | readonly ModelRef[];
  /** What the model may call. */
  tools?: readonly Tool<never, Deps>[];
  /** The key for the first model's provider, in place of the runtime's. Never stored. */
  apiKey?: string;
}

/**
 * Checks on content before it is stored, sent to the model or shown. Each gives
 * a replacement, or nothing to keep the content. A throw fails the run; throw a
 * `CogitatorError` with code `CONTENT_REFUSED` to tell the client why.
 */
export interface AgentHooks<Deps = unknown> {
  /** On what the user says. */
  input?: (input: Input, context: RunContext<Deps>) => Awaitable<Input | void>;
  /** On each tool's result. Gives the `result` to use instead. */
  toolResult?: (result: ToolResult, context: RunContext<Deps>) => unknown;
  /** On the model's text and reasoning. It may see the same text more than once. */
  output?: (
    text: string,
    context: RunContext<Deps>,
  ) => Awaitable<string | void>;
  /**
   * The longest pattern that `output` looks for. With it, text streams about
   * this many characters late. Without it, each step's text is checked whole.
   */
  outputWindow?: number;
}

/** What an {@link Agent} is made from. */
export interface AgentConfig<Deps = unknown>
  extends AgentSettings<Deps>, Omit<GenerationOptions, "stop"> {
  /** Identifies the agent in pauses and handoffs. */
  name: string;
  /** By default its name. */
  id?: string;
  /** Shown to clients, and to agents that may hand over to it. */
  description?: string;
  /** The provider of a model whose name has no prefix. */
  provider?: string;
  /** Text that ends a reply. */
  stopSequences?: string[];
  /** A JSON answer is parsed and validated into `structured`. */
  responseFormat?:
    | { type: "text" | "json" }
    | { type: "json_schema"; schema: Schema; name?: string; strict?: boolean };
  /**
   * The most model calls in one run.
   * @default 10
   */
  maxIterations?: number;
  /** Milliseconds for a run, in place of the runtime's `defaultTimeout`. */
  timeout?: number;
  /**
   * Runs a turn's calls at once, up to 16, rather than in order.
   * @default false
   */
  parallelToolCalls?: boolean;
  /** How much of a thread's past the model sees: by default 100 messages and 100,000 tokens. */
  history?: { maxMessages?: number; maxTokens?: number };
  /**
   * Asks for the prompt to be cached, where that must be asked for.
   * @default true
   */
  promptCache?: boolean;
  /** Agents that the model may hand the rest of a run to. A function allows cycles. */
  handoffs?: readonly Agent<Deps>[] | (() => readonly Agent<Deps>[]);
  /** Gives settings for one run, in place of those above. */
  configure?: (
    context: Pick<RunContext<Deps>, "userId" | "scope" | "deps">,
  ) => Awaitable<AgentSettings<Deps>>;
  /** Checks on content. */
  hooks?: AgentHooks<Deps>;
}

/** An agent with any deps. */
export type AnyAgent = Agent<never>;

/** The keys of {@link AgentSettings}. */
export const SETTINGS: readonly string[] = [
  "instructions",
  "model",
  "tools",
  "apiKey",
];

const OPTIONS = SETTINGS.concat(
  ["name", "id", "description", "provider", "responseFormat", "stopSequences"],
  ["maxTokens", "temperature", "topP", "presencePenalty", "frequencyPenalty"],
  ["seed", "reasoning", "toolChoice", "providerOptions", "promptCache"],
  ["maxIterations", "timeout", "parallelToolCalls", "history"],
  ["handoffs", "configure", "hooks"],
);

/**
 * A model with instructions and tools. It holds no state, so one serves any
 * number of runs.
 *
 * @example
 * ```ts
 * import { Agent } from "@cognikit/core";
 *
 * const agent = new Agent({
 *   name: "support",
 *   model: "openai/gpt-5.5",
 *   instructions: "Answer briefly.",
 * });
 * ```
 */
export class Agent<Deps = unknown> {
  /** Its `id`, or else its name. */
  readonly id: string;
  /** Identifies it in pauses and handoffs. */
  readonly name: string;
  /** What it is for. */
  readonly description: string | undefined;
  /** Its tools, unless `configure` gives others. */
  readonly tools: readonly Tool<never, Deps>[];
  /** What it was made from. */
  readonly config: Readonly<AgentConfig<Deps>>;
  /** Checks its structured answer. */
  readonly outputSchema: CompiledSchema | undefined;

  /**
   * Checks the config, and makes the agent.
   * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming what is wrong.
   */
  constructor(config: AgentConfig<Deps>) {
    const { name, responseFormat: format, history = {}, hooks = {} } = config;
    if (typeof name !== "string" || !name.trim()) {
      throw failure("CONFIGURATION_ERROR", "An agent needs a name.");
    }
    const subject = `Agent "${name}"`;
    checkKeys(config, OPTIONS, subject);
    checkKeys(history, ["maxMessages", "maxTokens"], `${subject}: history`);
    checkKeys(
      hooks,
      ["input", "toolResult", "output", "outputWindow"],
      `${subject}: hooks`,
    );
    const { maxIterations, timeout } = config;
    const { outputWindow } = hooks;
    const counts = { maxIterations, timeout, outputWindow, ...history };
    for (const [key, value] of Object.entries(counts)) {
      checkPositive(value, `${subject}: ${key}`);
    }
    if (format && !/^(text|json|json_schema)$/.test(format.type)) {
      throw failure(
        "CONFIGURATION_ERROR",
        `${subject}: responseFormat.type must be text, json or json_schema.`,
      );
    }
    this.id = config.id ?? name;
    this.name = name;
    this.description = config.description;
    this.tools = config.tools ?? [];
    this.config = config;
    this.outputSchema = format?.type === "json_schema"
      ? compileSchema(format.schema, `${subject}: responseFormat.schema`)
      : undefined;
    indexTools(this.tools, name);
  }

  /** The agents that it may hand over to. */
  get handoffs(): readonly Agent<Deps>[] {
    const { handoffs = [] } = this.config;
    return typeof handoffs === "function" ? handoffs() : handoffs;
  }

  /** A copy with some settings changed. */
  clone(overrides: Partial<AgentConfig<Deps>> = {}): Agent<Deps> {
    return new Agent({ ...this.config, ...overrides });
  }

  /** A tool that gives this agent a task. Its approvals and questions pause the calling run. */
  asTool(
    { name = toolName(this.name), description = this.description }: {
      name?: string;
      description?: string;
    } = {},
  ): Tool<{ input: string }, Deps> {
    return tool<{ input: string }, Deps>({
      name,
      description: description ?? `Gives a task to the agent ${this.name}.`,
      parameters: {
        type: "object",
        properties: { input: { type: "string", minLength: 1 } },
        required: ["input"],
      },
      agents: [this],
      // All that it does is journaled, and bounded by the run's deadline.
      idempotent: true,
      timeout: Infinity,
      execute: async ({ input }, { runAgent, attach }) => {
        const answer = await runAgent(this, input);
        const { structured, output, media } = answer;
        const fault = faultOf(answer);
        if (fault) {
          const said = output && ` It said: ${output.slice(0, 4_000)}`;
          const message = `${this.name} gave no usable answer. ${fault}${said}`;
          throw failure("TOOL_EXECUTION_FAILED", message);
        }
        media?.forEach(attach);
        return structured ?? output;
      },
    });
  }
}

/** Turns any name into one that a tool may have. */
export function toolName(name: string): string {
  return name.replace(/[^\w-]+/g, "_").replace(/^[\d-]/, "_$&").slice(0, 64);
}

/** Maps tools by name, refusing a name used twice and anything not made by `tool()`. */
export function indexTools(
  tools: readonly AnyTool[],
  agentName: string,
): Map<string, AnyTool> {
  const byName = new Map<string, AnyTool>();
  for (const each of Array.isArray(tools) ? tools : [undefined]) {
    const fault = !each?.input
      ? "tools must be a list of values made by tool()"
      : byName.has(each.name) && `two tools are named "${each.name}"`;
    if (fault) {
      throw failure("CONFIGURATION_ERROR", `Agent "${agentName}": ${fault}.`);
    }
    byName.set(each.name, each);
  }
  return byName;
}
