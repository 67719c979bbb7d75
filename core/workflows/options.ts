/**
 * What a workflow's run is started with, and what it comes to.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import type { Answers, AuthContext, Pause } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import type { RunOptions } from "../runs/options.ts";
import type { WorkflowListeners } from "./reporter.ts";
import type { WorkflowCaps } from "./workflow.ts";

/** Options of any leg of a workflow's run. */
export interface WorkflowRunOptions<Deps = unknown>
  extends RunOptions<Deps>, WorkflowCaps, WorkflowListeners {}

/** Options of `WorkflowExecutor.execute`. */
export interface ExecuteOptions<Deps = unknown>
  extends WorkflowRunOptions<Deps> {
  /** Stores each node's start and result, so that the run can be resumed after any failure. */
  checkpoint?: boolean;
  /** The name that a server exposes the workflow under, if not its own. */
  servedAs?: string;
}

/** Options of `WorkflowExecutor.resume`. */
export interface ResumeOptions<Deps = unknown>
  extends WorkflowRunOptions<Deps>, Answers {
  /** Nodes to run again though they were cut off, and may have taken effect. */
  rerun?: readonly string[];
  /** The owner's roles and the like, for a tool's `approver`. */
  auth?: AuthContext;
  /** Set by `decide`: who answers, when it is not the owner. */
  decider?: AuthContext;
  /** Refuses a run that has completed with `RUN_NOT_PAUSED`, rather than give its result. */
  unfinishedOnly?: boolean;
}

/** How a leg of a workflow's run ended. */
export interface WorkflowResult<State = JsonObject> extends Partial<Pause> {
  /** A paused run has the fields of {@link Pause}, and a failed one has `error`. */
  status: "completed" | "paused" | "failed";
  /** The same for all legs of the run. */
  workflowId: string;
  /** The workflow's own name. */
  workflowName: string;
  /** What to resume a paused run by. */
  runId: string;
  /** The same id, when the run is stored step by step. */
  checkpointId?: string;
  /** As the last whole step left it. */
  state: State;
  /** Each finished node's latest output, frozen. One from an earlier leg has a duration of 0. */
  nodeResults: Map<string, { output: unknown; duration: number }>;
  /** Milliseconds, over all legs and not counting pauses. */
  duration: number;
  /** The tokens that its agents used. */
  usage: Usage;
  /** Their cost, when the runtime has prices. */
  cost?: number;
  /** Why it failed. */
  error?: Error;
  /** The node that failed, if one did. */
  failedNode?: string;
}

/** What `WorkflowExecutor.stream` yields. The last event, and no other, has the `result`. */
export type WorkflowEvent<State = JsonObject> =
  | { type: "workflow_started"; workflowId: string; checkpointId?: string }
  | { type: "node_started"; nodeName: string; timestamp: number }
  | { type: "node_progress"; nodeName: string; progress: number }
  | {
    type: "node_completed";
    nodeName: string;
    output: unknown;
    duration: number;
  }
  | { type: "node_error"; nodeName: string; error: string; code: string }
  | {
    type: "workflow_completed" | "workflow_paused" | "workflow_failed";
    result: WorkflowResult<State>;
  };
