/**
 * The API's types, with Koa's `Context` as the request.
 * @module
 */

import type { Context } from "koa";
import type * as api from "../../core/api/context.ts";
import type { AuthContext } from "../../core/protocol/run.ts";

/** What `cogitatorApp` takes. `auth`, `deps` and `scope` are given the Koa `Context`. */
export type CogitatorAppOptions = api.ApiOptions<Context>;

/** What a router exposes, and its rules for callers. */
export type RouteContext = api.RouteContext<Context>;

/** Finds who is calling. A throw answers 401, or 500 if its `status` is 500 or more. */
export type AuthFunction = NonNullable<CogitatorAppOptions["auth"]>;

/** Builds what a run's tools get as `context.deps`. */
export type DepsFunction = NonNullable<CogitatorAppOptions["deps"]>;

/** What `createBodyParser` takes. */
export interface BodyParserOptions {
  /**
   * The largest body, in bytes.
   * @default 1048576
   */
  limit?: number;
}

/** What the middleware puts in `ctx.state`. */
export interface CogitatorState {
  /** What the router exposes. */
  cogitator: RouteContext;
  /** What `auth` returned. */
  auth?: AuthContext;
  /** A new id for this request. */
  requestId: string;
  /** When the request arrived, in epoch milliseconds. */
  startTime: number;
}

/** A shape for an app's own route that reports on a workflow's run. */
export interface WorkflowStatusResponse {
  /** The run. */
  runId: string;
  /** How far it is. */
  status: "pending" | "running" | "completed" | "failed";
  /** The node that is running. */
  currentNode?: string;
  /** From 0 to 100. */
  progress?: number;
  /** Why it failed. */
  error?: string;
}
