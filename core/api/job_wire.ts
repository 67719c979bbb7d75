/**
 * The bodies of the job routes.
 * @module
 */

import type { JsonSchema } from "../protocol/json.ts";
import type { ErrorResponse } from "./errors.ts";
import type { StoredJob } from "./job_record.ts";
import { NUMBER, OBJECT, object, oneOf, STRING } from "./schemas.ts";
import type { SwarmRunResponse } from "./swarm_wire.ts";
import type { AgentRunResponse } from "./wire.ts";
import type { WorkflowRunResponse } from "./workflow_wire.ts";

/** The answer to a run that was submitted for the background. */
export interface JobReceipt {
  /** What the routes under `/jobs` take. */
  id: string;
  /** The run's thread, if it has one. */
  threadId?: string;
}

/** The answer of `GET /jobs/:id`. */
export interface JobResponse<
  Result = AgentRunResponse | WorkflowRunResponse | SwarmRunResponse,
> extends JobReceipt {
  /** What kind of thing runs. */
  type: "agent" | "workflow" | "swarm";
  /** The name that it is served under. */
  name: string;
  /** All but `queued` and `running` are final. A pause is resumed as any other is. */
  status:
    | "queued"
    | "running"
    | "completed"
    | "paused"
    | "failed"
    | "cancelled";
  /** When it was submitted, in epoch milliseconds. */
  createdAt: number;
  /** When it last changed. */
  updatedAt: number;
  /** What the foreground route would have answered, if it completed or paused. */
  result?: Result;
  /** Why it failed or was cancelled. */
  error?: ErrorResponse["error"];
}

/** The schema of {@link JobReceipt}. */
export const JOB_RECEIPT: JsonSchema = object({ id: STRING }, {
  threadId: STRING,
});

/** The schema of {@link JobResponse}. */
export const JOB_ANSWER: JsonSchema = object({
  id: STRING,
  type: oneOf("agent", "workflow", "swarm"),
  name: STRING,
  status: oneOf(
    "queued",
    "running",
    "completed",
    "paused",
    "failed",
    "cancelled",
  ),
  createdAt: NUMBER,
  updatedAt: NUMBER,
}, {
  threadId: STRING,
  result: OBJECT,
  error: object({ message: STRING, code: STRING }, { checkpointId: STRING }),
});

/** Reduces a job to JSON for its owner's client. */
export function toJobResponse(
  { head, job, threadId, beganAt, ending }: StoredJob,
): JobResponse {
  const { id, createdAt, updatedAt, leased } = head;
  const known = { id, ...job, threadId, createdAt, updatedAt };
  if (!ending) {
    return { ...known, status: leased && beganAt ? "running" : "queued" };
  }
  if ("answer" in ending) {
    const result = ending.answer as AgentRunResponse;
    return { ...known, status: result.status, result };
  }
  const { message, code, fields } = ending.refusal;
  const status = code === "RUN_ABORTED" ? "cancelled" : "failed";
  return { ...known, status, error: { message, code, ...fields } };
}
