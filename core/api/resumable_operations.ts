/**
 * Attaching to a resumable stream, and cancelling its run.
 * @module
 */

import type { Call, Operation } from "./operation.ts";
import {
  findStream,
  lastEventOf,
  noSuchStream,
  type Position,
  type StoredStream,
  streamIdOfKey,
} from "./resumable_follower.ts";
import { streamKey } from "./resumable_log.ts";
import { BOOLEAN, object } from "./schemas.ts";

/** A sender who stops before the first frame has come knows the stream only by its key. */
function findByIdOrKey(call: Call): Promise<StoredStream> {
  const { id } = call.params;
  return findStream(call, id).catch(async (error) => {
    if (error?.code !== "STREAM_NOT_FOUND") throw error;
    return findStream(call, await streamIdOfKey(call, id));
  });
}

const attachStream: Operation<unknown, Position, StoredStream> = {
  name: "attachStream",
  summary: "Replay a resumable stream, and follow it to its end",
  group: "streams",
  method: "GET",
  path: "/streams/:id",
  find: (call) => findStream(call, call.params.id),
  follows: true,
  handle(call, { head: { id } }) {
    const from = lastEventOf(call) ?? { id, after: 0 };
    if (from.id !== id) throw noSuchStream();
    return from;
  },
};

const cancelStream: Operation<unknown, { cancelled: boolean }, StoredStream> = {
  name: "cancelStream",
  summary:
    "Stop the run of a resumable stream, named by its id or its Idempotency-Key",
  group: "streams",
  method: "POST",
  path: "/streams/:id/cancel",
  find: findByIdOrKey,
  async handle({ api, caller: { userId } }, { head: { id }, ended }) {
    const cancelled = !ended && await api.runtime.runner.cancelAndEdit(
      { key: streamKey(id), userId },
      (hold) => hold.waited && hold.summary.ended !== "finish",
    );
    return { cancelled: cancelled ?? false };
  },
  answer: object({ cancelled: BOOLEAN }),
};

/** The rows under `/streams`. */
export const streamOperations: readonly Operation[] = [
  attachStream,
  cancelStream,
];
