/**
 * Submitting runs for the background, and polling, streaming and cancelling them.
 * @module
 */

import { checkInput } from "../agents/attachments.ts";
import { failure } from "../protocol/error.ts";
import { randomUUID } from "../protocol/id.ts";
import { asJson } from "../protocol/json.ts";
import { shuttingDown } from "../runs/runner.ts";
import type { RunTarget } from "../runs/waits.ts";
import { hasExpired } from "../runtime/housekeeping.ts";
import { startingState } from "../workflows/input.ts";
import { runAgent } from "./agent_operations.ts";
import { uuidOf } from "./idempotency.ts";
import {
  cancelJob,
  type JobQueue,
  noSuchJob,
  readJob,
  type StoredJob,
  submit,
} from "./job_record.ts";
import { takeRoom } from "./job_room.ts";
import { positionInJob } from "./job_stream.ts";
import {
  JOB_ANSWER,
  JOB_RECEIPT,
  type JobReceipt,
  type JobResponse,
  toJobResponse,
} from "./job_wire.ts";
import type { Call, Operation } from "./operation.ts";
import { checkThread } from "./policy.ts";
import type { Position } from "./resumable_follower.ts";
import { runSwarm } from "./swarm_operations.ts";
import { runWorkflow } from "./workflow_operations.ts";

function queueOf({ api }: Call): JobQueue {
  if (api.queue) return api.queue;
  throw failure(
    "UNIMPLEMENTED",
    "This server runs nothing in the background. Give it a queue: " +
      "{ queue: bullQueue({ url }) }, from @cognikit/core/queue.",
  );
}

/**
 * Gives the row that checks a call as `foreground` does, and then queues it.
 * @param check What the foreground's run would refuse before it began.
 */
function inBackground<Input, Target>(
  type: RunTarget["type"],
  foreground: Operation<Input, unknown, Target>,
  check?: (input: Input, target: Target) => unknown,
): Operation<Input, JobReceipt, Target> {
  return {
    name: foreground.name.replace("run", "submit"),
    summary: `${foreground.summary} in the background`,
    group: "jobs",
    method: "POST",
    path: foreground.path.replace(/run$/, "jobs"),
    find: (call) => (queueOf(call), foreground.find!(call)),
    input: foreground.input,
    check: foreground.check,
    threadId: foreground.threadId,
    startsWork: true,
    async handle(call, target) {
      const { api, caller, input, request } = call;
      const { userId } = caller;
      // Every try of one request must land on the same job.
      const uuid = request ? uuidOf(request) : randomUUID();
      const id = `job_${uuid}`;
      const named = foreground.threadId?.(call);
      const threadId = named ??
        (type === "agent" ? `thread_${uuid}` : undefined);
      await check?.(input, target);
      const { runner } = api.runtime;
      if (runner.closing) throw shuttingDown();
      if (named) await api.runtime.threads.check(named, { userId });
      await submit(runner, queueOf(call), {
        id,
        userId,
        summary: { job: { type, name: call.params.name }, threadId },
        admit: () => takeRoom(runner, id, userId),
        order: asJson({
          input: { ...input, threadId },
          scope: await caller.scope?.(),
          limits: api.limits,
          needsDeps: !!api.deps,
        }),
      });
      return { id, threadId };
    },
    answer: JOB_RECEIPT,
    status: 202,
  };
}

async function findJob(call: Call): Promise<StoredJob> {
  const { api, caller, params } = call;
  queueOf(call);
  const job = await readJob(api.runtime.runner, params.id, caller.userId);
  if (job.ended && hasExpired(job.head, api.runtime.retention.runs)) {
    throw noSuchJob();
  }
  await checkThread(call, job.threadId);
  return job;
}

const getJob: Operation<unknown, JobResponse, StoredJob> = {
  name: "getJob",
  summary: "Show how far a background run is, and its result",
  group: "jobs",
  method: "GET",
  path: "/jobs/:id",
  find: findJob,
  handle: (_, job) => toJobResponse(job),
  answer: JOB_ANSWER,
};

const streamJob: Operation<unknown, Position, StoredJob> = {
  name: "streamJob",
  summary: "Follow a background run to its end, as a stream of events",
  group: "jobs",
  method: "GET",
  path: "/jobs/:id/stream",
  find: findJob,
  follows: true,
  handle: positionInJob,
};

const cancel: Operation<unknown, JobResponse, StoredJob> = {
  name: "cancelJob",
  summary: "Stop a background run, whether it is queued or running",
  group: "jobs",
  method: "POST",
  path: "/jobs/:id/cancel",
  find: findJob,
  async handle({ api: { runtime: { runner } }, caller, params }, job) {
    if (job.ending) return toJobResponse(job);
    await cancelJob(runner, params.id, caller.userId);
    return toJobResponse(await readJob(runner, params.id, caller.userId));
  },
  answer: JOB_ANSWER,
};

/** The rows under `/jobs`, and those that submit one. */
export const jobOperations: readonly Operation[] = [
  inBackground("agent", runAgent, ({ input }) => input && checkInput(input)),
  inBackground(
    "workflow",
    runWorkflow,
    ({ input = {} }, workflow) => startingState(workflow, input),
  ),
  inBackground("swarm", runSwarm),
  getJob,
  streamJob,
  cancel,
];
