/**
 * Going on with a paused workflow or swarm, by its run's id.
 * @module
 */

import { checkId } from "../runs/check.ts";
import { isOwnedBy, type RunSummary, summaryOf } from "../runs/record.ts";
import { accessDenied } from "../runs/store_errors.ts";
import { Swarm } from "../swarms/swarm.ts";
import { locateRun } from "../workflows/executor.ts";
import type { AnyWorkflow } from "../workflows/workflow.ts";
import { keepingAlive } from "./opening.ts";
import { type Call, type Operation, streamed } from "./operation.ts";
import { checkThread, mayTouch } from "./policy.ts";
import { AgentEncoder } from "./run_encoder.ts";
import { DECIDED, object } from "./schemas.ts";
import { withSwarm } from "./swarm_operations.ts";
import {
  SWARM_ANSWER,
  SwarmEncoder,
  type SwarmRunResponse,
} from "./swarm_wire.ts";
import { answersOf, type DecisionResponse } from "./wire.ts";
import {
  capsFor,
  checkpointsOf,
  executorOf,
  RESUME_FIELDS,
  resumeOwnWorkflow,
  workflowOf,
} from "./workflow_operations.ts";
import {
  type RunResumeRequest,
  WORKFLOW_ANSWER,
  WorkflowEncoder,
  type WorkflowRunResponse,
} from "./workflow_wire.ts";

/** The answer to `POST /runs/:id/resume`. An approver who is not the owner gets only a status. */
export type RunResumeResponse =
  | WorkflowRunResponse
  | SwarmRunResponse
  | DecisionResponse;

/** A stored run of something that this server exposes. */
interface StoredRun {
  /** Whether it is the caller's. */
  owned: boolean;
  /** The name that it was started under. */
  name: string;
  /** Absent for a swarm's run. */
  workflow: AnyWorkflow | undefined;
}

/** Someone else's run is refused as a missing one is, unless they bring decisions. */
async function findRun(call: Call): Promise<StoredRun> {
  const { api, caller: { userId }, params: { id } } = call;
  checkId(id, "The run's id");
  const missing = accessDenied({ kind: "run", id });
  const found = await locateRun([checkpointsOf(api), api.runtime.store], id);
  if (!found) throw missing;
  const owned = isOwnedBy(found.head, userId);
  const { type, name, threadId } = summaryOf<RunSummary>(found.head);
  const workflow = workflowOf(api, found.head);
  const served = type === "swarm" ? Object.hasOwn(api.swarms, name) : workflow;
  const deciding = userId && Object(call.input).decisions;
  if (!served || !(owned || deciding)) throw missing;
  if (owned) await checkThread(call, threadId);
  else if (!await mayTouch(call, threadId)) throw missing;
  return { owned, name, workflow };
}

function decide(
  { api, caller: { auth, transport }, params, input }: Call<RunResumeRequest>,
  { name, workflow }: StoredRun,
): Promise<DecisionResponse> {
  const options = { ...answersOf(input), auth: auth!, transport };
  return workflow
    ? executorOf(api).decide(workflow, params.id, {
      ...options,
      ...capsFor(api, workflow),
    })
    : new Swarm(api.runtime, api.swarms[name])
      .decide(params.id, { ...options, servedAs: name });
}

const resumeRun: Operation<RunResumeRequest, RunResumeResponse, StoredRun> = {
  name: "resumeRun",
  summary: "Answer a paused workflow or swarm, and go on with it",
  group: "runs",
  method: "POST",
  path: "/runs/:id/resume",
  find: findRun,
  input: object({}, RESUME_FIELDS),
  startsWork: true,
  handle(call, run) {
    const { caller: { auth }, params: { id }, input } = call;
    if (!run.owned) return keepingAlive(call, decide(call, run));
    if (run.workflow) return resumeOwnWorkflow(call, run.workflow, id, true);
    return withSwarm(
      call,
      run.name,
      undefined,
      (swarm, options) =>
        swarm.resume(id, { ...options, ...answersOf(input), auth }),
    );
  },
  answer: { anyOf: [WORKFLOW_ANSWER, SWARM_ANSWER, DECIDED] },
};

/** The rows under `/runs`. */
export const runOperations: readonly Operation[] = [
  resumeRun,
  streamed(resumeRun, {
    name: "streamRunResume",
    path: "/runs/:id/resume/stream",
    stream: (frames, _, { owned, workflow }) =>
      !owned
        ? new AgentEncoder(frames)
        : workflow
        ? new WorkflowEncoder(frames)
        : new SwarmEncoder(frames),
  }),
];
