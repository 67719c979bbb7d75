/**
 * What a server exposes, and its rules for callers.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import { failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import type { AuthContext } from "../protocol/run.ts";
import { checkKeys } from "../runs/check.ts";
import type { Cogitator } from "../runtime/cogitator.ts";
import type { Store } from "../store/store.ts";
import { checkSwarms } from "../swarms/check_config.ts";
import type { SwarmConfig } from "../swarms/config.ts";
import { type CheckpointStore, storeOf } from "../workflows/checkpoints.ts";
import { checkWorkflow } from "../workflows/executor.ts";
import type { AnyWorkflow } from "../workflows/workflow.ts";
import { checkHeartbeat } from "./event_stream.ts";
import type { JobQueue } from "./job_record.ts";
import type { SwaggerConfig } from "./openapi.ts";
import type { ResumableOptions } from "./resumable_log.ts";

/** Whether callers with no `userId` may use the API. */
export type AnonymousPolicy = "allow" | "deny";

/** A role that a client may give a message. */
export type ThreadMessageRole = "system" | "user" | "assistant";

/** Another vendor's protocol that a server can speak. */
export type Protocol = "ai-sdk" | "ag-ui" | "openai";

/** The app's own rule on who may touch a thread, on top of the owner check. */
export type AuthorizeThread = (
  auth: AuthContext | undefined,
  threadId: string,
) => boolean | Promise<boolean>;

/** Caps on what a request may ask for. One that asks for more, or for nothing, gets the cap. */
export interface RunLimits {
  /** Milliseconds for a swarm's run. */
  swarmTimeout?: number;
  /** How often any one node of a workflow may run. */
  workflowMaxIterations?: number;
  /** Nodes of a workflow that run at once. */
  workflowMaxConcurrency?: number;
}

/** The settings that operations read. `Req` is the framework's own request. */
export interface ApiSettings<Req = never> {
  /** Caps on what a request may ask for. */
  limits?: RunLimits;
  /** `false` answers 403 `THREAD_FORBIDDEN`. */
  authorizeThread?: AuthorizeThread;
  /**
   * `deny` answers 401 to callers with no `userId`.
   * @default "allow"
   */
  anonymous?: AnonymousPolicy;
  /** Finds who is calling. A throw answers 401. */
  auth?: (
    request: Req,
  ) => AuthContext | undefined | Promise<AuthContext | undefined>;
  /** Builds what tools get as `context.deps`, for the caller's own runs. */
  deps?: (request: Req) => unknown;
  /** Called once with what `deps` gave, however the run ends. */
  releaseDeps?(deps: unknown): unknown;
  /** Gives JSON to store with a run, from which the Cogitator's `deps` are built. */
  scope?: (request: Req) => unknown;
  /**
   * The keys of `context` that clients may send, or `true` for any.
   * @default false
   */
  acceptContext?: boolean | readonly string[];
  /**
   * The roles that clients may post to a thread.
   * @default ["user", "assistant"]
   */
  threadMessageRoles?: readonly ThreadMessageRole[];
  /**
   * Milliseconds between a stream's `: keep-alive` comments; 0 sends none.
   * @default 5000
   */
  sseHeartbeatMs?: number;
  /**
   * Keeps a streamed run going when its client leaves, and lets the client
   * come back to it on any replica.
   * @default false
   */
  resumableStreams?: boolean | ResumableOptions;
  /**
   * The largest request body, in bytes.
   * @default 1048576
   */
  bodyLimit?: number;
  /** Where workflow runs keep their checkpoints. */
  workflowCheckpoints?: Store | CheckpointStore;
  /** Takes background runs, and those of distributed swarms, to workers. */
  queue?: JobQueue;
  /** Serves `/agents/:name/ui` for `ai-sdk`, `/agents/:name/ag-ui` for `ag-ui`, and `/v1` for `openai`. */
  protocols?: readonly Protocol[];
  /** Serves `/openapi.json`, and Swagger UI at `/docs`. */
  enableSwagger?: boolean;
  /** What the OpenAPI document says of itself. */
  swagger?: SwaggerConfig;
  /**
   * Serves the playground at `/playground`. Only `cogitatorApp` has it.
   * @default false
   */
  playground?: boolean;
}

/** What a server is made from. */
export interface ApiOptions<Req = never> extends ApiSettings<Req> {
  /** Runs everything. */
  cogitator: Cogitator;
  /** By the name that paths use. */
  agents?: Record<string, AnyAgent>;
  /** By the name that paths use. */
  workflows?: Record<string, AnyWorkflow>;
  /** By the name that paths use. */
  swarms?: Record<string, SwarmConfig>;
}

/** What every operation is given. */
export interface RouteContext<Req = never> extends ApiSettings<Req> {
  /** Runs everything. */
  runtime: Cogitator;
  /** By the name that paths use. */
  agents: Record<string, AnyAgent>;
  /** By the name that paths use. */
  workflows: Record<string, AnyWorkflow>;
  /** By the name that paths use. */
  swarms: Record<string, SwarmConfig>;
}

/** What a setting must be, in words and as a test. */
export type Rule = [expected: string, holds: (value: unknown) => boolean];

const listOf = (value: unknown, holds: (item: string) => boolean): boolean =>
  Array.isArray(value) && value.every(holds);
const FUNCTION: Rule = ["a function", (value) => typeof value === "function"];
const RECORD: Rule = ["an object", isObject];
/** A size or a cap. */
export const COUNT: Rule = [
  "a positive integer",
  (value) => Number.isSafeInteger(value) && (value as number) > 0,
];

const LIMIT_RULES: Record<keyof RunLimits, Rule> = {
  swarmTimeout: COUNT,
  workflowMaxIterations: COUNT,
  workflowMaxConcurrency: COUNT,
};

const RESUMABLE_RULES: Record<keyof ResumableOptions, Rule> = {
  unwatchedMs: COUNT,
  maxLogSize: COUNT,
  batchMs: COUNT,
};

/** The rule for each option of a server. */
export const RULES: Record<keyof ApiOptions, Rule> = {
  cogitator: RECORD,
  agents: RECORD,
  workflows: RECORD,
  swarms: RECORD,
  limits: RECORD,
  authorizeThread: FUNCTION,
  anonymous: ['"allow" or "deny"', (v) => v === "allow" || v === "deny"],
  auth: FUNCTION,
  deps: FUNCTION,
  releaseDeps: FUNCTION,
  scope: FUNCTION,
  acceptContext: [
    "true, false or a list of keys",
    (v) => typeof v === "boolean" || listOf(v, (k) => typeof k === "string"),
  ],
  threadMessageRoles: [
    'a list of "system", "user" and "assistant"',
    (v) => listOf(v, (role) => /^(system|user|assistant)$/.test(role)),
  ],
  sseHeartbeatMs: ["a number", (value) => typeof value === "number"],
  resumableStreams: [
    "true, false or an object",
    (value) => typeof value === "boolean" || isObject(value),
  ],
  bodyLimit: COUNT,
  workflowCheckpoints: RECORD,
  queue: [
    "a queue, such as bullQueue({ url })",
    (value) => typeof Object(value).add === "function",
  ],
  protocols: [
    'a list of "ai-sdk", "ag-ui" and "openai"',
    (v) => listOf(v, (name) => /^(ai-sdk|ag-ui|openai)$/.test(name)),
  ],
  enableSwagger: ["true or false", (value) => typeof value === "boolean"],
  swagger: RECORD,
  playground: ["true or false", (value) => typeof value === "boolean"],
};

/** Refuses a setting that is unknown or breaks its rule. */
export function checkRules(
  settings: object,
  rules: Record<string, Rule>,
  subject: string,
): void {
  checkKeys(settings, Object.keys(rules), subject);
  for (const [name, value] of Object.entries(settings)) {
    const [expected, holds] = rules[name];
    if (value === undefined || holds(value)) continue;
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject}: ${name} must be ${expected}, not ${String(value)}.`,
    );
  }
}

/** Refuses a limit that is unknown or is not a positive integer. */
export function checkRunLimits(limits: RunLimits = {}): void {
  checkRules(limits, LIMIT_RULES, "limits");
}

// An app may make a handler for each request, as Workers do to reach their bindings.
const MAX_KNOWN = 256;
const served = new WeakMap<Cogitator, RouteContext[]>();

/** The contexts of the routers and handlers made so far for a runtime, oldest first. */
export function contextsOf(runtime: Cogitator): readonly RouteContext[] {
  return served.get(runtime) ?? [];
}

/**
 * Checks a server's options.
 * @param subject Names the function that took them, in errors.
 */
export function createRouteContext<Req>(
  options: ApiOptions<Req>,
  subject: string,
): RouteContext<Req> {
  const api = checkedContext(options, subject);
  const known = contextsOf(api.runtime);
  if (known.length < MAX_KNOWN) served.set(api.runtime, [...known, api]);
  return api;
}

/** Like {@link createRouteContext}, for what serves no requests. */
export function checkedContext<Req>(
  options: ApiOptions<Req>,
  subject: string,
): RouteContext<Req> {
  if (!options?.cogitator?.runner) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject} needs { cogitator: new Cogitator(…) }.`,
    );
  }
  checkRules(options, RULES, subject);
  if (options.queue && !options.cogitator.memory) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject}: queue needs a store that servers and workers share: new Cogitator({ memory }).`,
    );
  }
  checkRunLimits(options.limits);
  checkRules(
    Object(options.resumableStreams),
    RESUMABLE_RULES,
    "resumableStreams",
  );
  checkSwarms(options.swarms);
  for (const [name, workflow] of Object.entries(options.workflows ?? {})) {
    checkWorkflow(workflow, `${subject}: workflows.${name}`);
  }
  if (options.workflowCheckpoints) {
    // Retention must reach it even if this process never runs a workflow.
    options.cogitator.runner.stores.add(storeOf(options.workflowCheckpoints));
  }
  checkHeartbeat(options.sseHeartbeatMs);
  const { cogitator, agents = {}, workflows = {}, swarms = {}, ...settings } =
    options;
  return { ...settings, runtime: cogitator, agents, workflows, swarms };
}
