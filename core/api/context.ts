/**
 * What a server exposes, and its rules for callers.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import type { AuthContext } from "../protocol/run.ts";
import type { Cogitator } from "../runtime/cogitator.ts";
import type { Store } from "../store/store.ts";
import type { SwarmConfig } from "../swarms/config.ts";
import type { CheckpointStore } from "../workflows/checkpoints.ts";
import type { AnyWorkflow } from "../workflows/workflow.ts";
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
