/**
 * A job's events. Each try at a job writes a log of its own, and a follower
 * goes from one to the next, so its stream outlasts any worker.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import { shuttingDown } from "../runs/runner.ts";
import type { Stopper } from "../runs/stopper.ts";
import type { RunTarget } from "../runs/waits.ts";
import type { EventStream } from "./event_stream.ts";
import { type JobEnding, readJob } from "./job_record.ts";
import type { Call, Frames, StreamEncoder } from "./operation.ts";
import {
  lastEventOf,
  noSuchStream,
  type Position,
  relay,
} from "./resumable_follower.ts";
import { AgentEncoder } from "./run_encoder.ts";
import { SwarmEncoder } from "./swarm_wire.ts";
import { WorkflowEncoder } from "./workflow_wire.ts";

const ENCODERS = {
  agent: AgentEncoder,
  workflow: WorkflowEncoder,
  swarm: SwarmEncoder,
};

const SLOWEST_POLL_MS = 1_000;

/** Names the log of a new try at a job. */
export function newStreamId(jobId: string): string {
  return generateId(jobId);
}

/** Makes the encoder that a job's foreground route streams with. */
export function encoderOf({ type }: RunTarget, frames: Frames): StreamEncoder {
  return new ENCODERS[type](frames);
}

/** Writes a job's terminal event. */
export function encodeEnding(encoder: StreamEncoder, ending: JobEnding): void {
  if ("answer" in ending) encoder.finish(ending.answer);
  else encoder.fail(ending.refusal);
}

/**
 * Where a call takes up the stream of the job that it names.
 * @throws {CogitatorError} `STREAM_NOT_FOUND` for a `Last-Event-ID` that is not this job's.
 */
export function positionInJob(call: Call): Position {
  const from = lastEventOf(call) ?? { id: "", after: 0 };
  if (from.id && !from.id.startsWith(`${call.params.id}_`)) {
    throw noSuchStream();
  }
  return { ...from, relay: relayJob };
}

async function relayJob(
  call: Call,
  from: Position,
  out: EventStream,
  left: Stopper,
): Promise<void> {
  const { api: { runtime: { runner } }, caller: { userId }, params } = call;
  while (!from.id || !await reachesEnd(relay(call, from, out, left))) {
    const spent = from.id;
    for (let pause = 25; from.id === spent;) {
      await left.race(out.flush());
      const { job, streamId, ending } = await left.race(
        readJob(runner, params.id, userId),
      );
      if (streamId && streamId !== spent) from = { id: streamId, after: 0 };
      // No log has its end: it never ran, its worker died just then, or the log has expired.
      else if (ending) return encodeEnding(encoderOf(job, out), ending);
      else if (runner.closing) throw shuttingDown();
      else await left.sleep(pause = Math.min(2 * pause, SLOWEST_POLL_MS));
    }
  }
}

/** A try that was cut short leaves a log with no end, or none at all. */
function reachesEnd(relayed: Promise<void>): Promise<boolean> {
  return relayed.then(() => true, (error) => {
    if (/^STREAM_(RESUME_GAP|NOT_FOUND)$/.test(error?.code)) return false;
    throw error;
  });
}
