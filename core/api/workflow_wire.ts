/**
 * The bodies and the stream of the workflow routes.
 * @module
 */

import type { JsonObject, JsonSchema } from "../protocol/json.ts";
import type { Answers, Pause, RunEvent } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import type { WorkflowResult } from "../workflows/options.ts";
import type { WorkflowCaps } from "../workflows/workflow.ts";
import type { Refusal } from "./errors.ts";
import { createWorkflowEvent } from "./events.ts";
import { RunEncoder } from "./run_encoder.ts";
import {
  ANY,
  NUMBER,
  OBJECT,
  object,
  oneOf,
  PAUSE_FIELDS,
  recordOf,
  STRING,
  USAGE,
} from "./schemas.ts";
import { outcomeOf, pick, usageOf } from "./wire.ts";

/** The body of `POST /workflows/:name/run` and `/stream`. */
export interface WorkflowRunRequest {
  /** State keys to set: those that the workflow declares, and `input`. */
  input?: JsonObject;
  /** Caps, up to the server's own, and whether to store each step. */
  options?: WorkflowCaps & { checkpoint?: boolean };
}

/** The body of `POST /runs/:id/resume` and `/resume/stream`. */
export interface RunResumeRequest extends Answers {
  /** A workflow's nodes to run again though they may have taken effect. */
  rerun?: string[];
  /** A workflow's caps, up to the server's own. */
  options?: WorkflowCaps;
}

/** The body of `POST /workflows/:name/resume` and `/resume/stream`. */
export interface WorkflowResumeRequest extends RunResumeRequest {
  /** From the run's answer, its error or its `start` event. */
  checkpointId: string;
}

/** The answer to a workflow's run or resume. A run that fails is an error answer. */
export interface WorkflowRunResponse extends Partial<Pause> {
  /** A paused run has the fields of {@link Pause}. */
  status: "completed" | "paused";
  /** The same for all legs of the run. */
  workflowId: string;
  /** The workflow's own name. */
  workflowName: string;
  /** What `POST /runs/:id/resume` takes, if it is paused. */
  runId: string;
  /** Present when the run is stored step by step. */
  checkpointId?: string;
  /** The whole state. */
  state: JsonObject;
  /** Milliseconds, not counting pauses. */
  duration: number;
  /** Each finished node's latest output. One from an earlier leg has a duration of 0. */
  nodeResults: Record<string, { output?: unknown; duration: number }>;
  /** The tokens that its agents used. */
  usage: Usage;
}

/** The schema of {@link WorkflowRunResponse}. */
export const WORKFLOW_ANSWER: JsonSchema = object({
  status: oneOf("completed", "paused"),
  workflowId: STRING,
  workflowName: STRING,
  runId: STRING,
  state: OBJECT,
  duration: NUMBER,
  nodeResults: recordOf(object({ duration: NUMBER }, { output: ANY })),
  usage: USAGE,
}, { checkpointId: STRING, ...PAUSE_FIELDS });

/** Reduces the result of a run that did not fail to JSON for its owner's client. */
export function toWorkflowRunResponse(
  result: WorkflowResult<object>,
): WorkflowRunResponse {
  return {
    ...pick(result, ["workflowId", "workflowName", "runId", "checkpointId"]),
    status: result.status === "paused" ? "paused" : "completed",
    ...pick(result, ["duration", "pauseId", "pendingApprovals", "interrupts"]),
    state: result.state as JsonObject,
    nodeResults: Object.fromEntries(result.nodeResults),
    usage: usageOf(result.usage),
  };
}

/** A workflow's stream. Its `start` waits for the run's `checkpointId`. */
export class WorkflowEncoder extends RunEncoder<WorkflowRunResponse> {
  /** Encodes an event of the run. */
  override event(event: RunEvent): void {
    if (event.type !== "workflow") return;
    if (event.event !== "workflow_started") return super.event(event);
    this.begin(undefined, undefined, event.data.checkpointId as string);
  }

  /** Sends `workflow_completed`, unless the run is paused, then the outcome. */
  finish(answer: WorkflowRunResponse): void {
    this.begin(undefined, undefined, answer.checkpointId);
    if (answer.status === "completed") {
      this.send(createWorkflowEvent(
        "workflow_completed",
        pick(answer, ["workflowId", "duration", "checkpointId", "state"]),
      ));
    }
    this.end(
      { ...pick(answer, ["runId"]), ...outcomeOf(answer) },
      answer.usage,
    );
  }

  /** Sends `workflow_failed`, then `error`. */
  override fail(refusal: Refusal): void {
    const { checkpointId } = refusal.fields ?? {};
    this.send(createWorkflowEvent("workflow_failed", { checkpointId }));
    super.fail(refusal);
  }
}
