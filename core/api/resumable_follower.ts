/**
 * Replays a stream's log and then follows it, in any process that shares the store.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { type CogitatorError, failure } from "../protocol/error.ts";
import { randomUUID } from "../protocol/id.ts";
import { patienceOf } from "../runs/acquire.ts";
import { isOwnedBy, summaryOf } from "../runs/record.ts";
import { shuttingDown } from "../runs/runner.ts";
import { cancelled, inTime, Stopper } from "../runs/stopper.ts";
import { fromStore, noAnswer } from "../runs/store_errors.ts";
import { hasExpired } from "../runtime/housekeeping.ts";
import type { LogRange, Snapshot } from "../store/store.ts";
import { refusalOf } from "./errors.ts";
import type { EventStream } from "./event_stream.ts";
import { createErrorEvent } from "./events.ts";
import type { Call, Operation } from "./operation.ts";
import { checkThread } from "./policy.ts";
import { framesOf } from "./resumable_batch.ts";
import { isWrittenBy, streamKey, type StreamSummary } from "./resumable_log.ts";

/** A place in a stream. */
export interface Position {
  /** The stream's id. */
  id: string;
  /** The number of the last frame that the reader has, or 0. */
  after: number;
  /** Sends the frames from here on, for a stream that is more than one log. */
  relay?: typeof relay;
}

/** A stream's record as it was read. */
export type StoredStream = Snapshot & StreamSummary;

const STREAM_ID = /^[\w-]{1,200}$/;
/** Batches per read, which bounds what a follower holds. */
const PAGE = 16;
/** Frames per write. A batch may be half the log, and an unwritten frame takes some 300 bytes. */
const BURST = 1_024;
const FASTEST_POLL_MS = 100;
const SLOWEST_POLL_MS = 1_000;

/** Someone else's stream is refused just as a missing one is. */
export function noSuchStream(): CogitatorError {
  return failure(
    "STREAM_NOT_FOUND",
    "There is no such stream. It may have expired.",
  );
}

/**
 * Reads the request's `Last-Event-ID`.
 * @throws {CogitatorError} `STREAM_NOT_FOUND` if it is not one of ours.
 */
export function lastEventOf(call: Call): Position | undefined {
  const header = call.header?.("last-event-id")?.trim();
  if (!header) return undefined;
  const [, id, after] = /^([^:]+):(\d{1,15})$/.exec(header) ?? [];
  if (!id) throw noSuchStream();
  return { id, after: Number(after) };
}

/** The id of the first stream that the caller begins with an `Idempotency-Key`. */
export async function streamIdOfKey(
  { caller }: Call,
  key: string,
): Promise<string> {
  const hash = await digest([caller.userId, key.toLowerCase()]);
  return `str_${hash.slice(0, 32)}`;
}

/** Reads one of the caller's streams, if it exists. */
export async function readStream(
  { api: { runtime }, caller: { userId } }: Call,
  id: string,
  log?: LogRange,
): Promise<StoredStream | undefined> {
  if (!STREAM_ID.test(id)) return undefined;
  const { store, limits, retention, runner } = runtime;
  const found = await inTime(
    fromStore(store.read(streamKey(id), { log })),
    patienceOf(limits),
    noAnswer,
  );
  if (!found || !isOwnedBy(found.head, userId)) return undefined;
  if (hasExpired(found.head, retention.streams)) {
    // Removed, not only hidden, since a key that is sent again needs its id.
    await runner.editIfIdle({ key: streamKey(id), userId }, async (hold) => {
      if (hold.head.updatedAt === found.head.updatedAt) {
        await hold.end("remove");
      }
    });
    return undefined;
  }
  return { ...summaryOf<StreamSummary>(found.head), ...found };
}

/** Reads a stream that the caller owns, and whose thread they may touch. */
export async function findStream(
  call: Call,
  id: string,
): Promise<StoredStream> {
  const found = await readStream(call, id);
  if (!found) throw noSuchStream();
  await checkThread(call, found.threadId);
  return found;
}

/**
 * Sends an open stream every frame after `from`, until the log ends or the
 * caller leaves. It never rejects: a failure is an `error` event with no id.
 * Check the caller with {@link findStream} first, and end `out` afterwards.
 */
export async function followLog(
  call: Call,
  from: Position,
  out: EventStream,
  errorBody?: Operation["errorBody"],
): Promise<void> {
  const left = new Stopper();
  const stopListening = left.stopOn(call.signal, cancelled);
  try {
    await (from.relay ?? relay)(call, from, out, left);
  } catch (error) {
    if (left.reason) return;
    const refusal = refusalOf(error, call.api.runtime.logger);
    out.add(JSON.stringify(
      errorBody?.(refusal) ?? createErrorEvent(refusal.message, refusal.code),
    ));
  } finally {
    stopListening();
  }
}

/** Sends one log's frames, up to its terminal event. @throws What keeps it from getting there. */
export async function relay(
  call: Call,
  { id, after }: Position,
  out: EventStream,
  left: Stopper,
): Promise<void> {
  const { runner, store } = call.api.runtime;
  let pause = FASTEST_POLL_MS;
  let signalledAt = 0;
  while (true) {
    // A reader who is behind is read nothing more, and does not count as watching.
    await left.race(out.flush());
    const found = await readStream(call, id, { after, limit: PAGE });
    if (!found) throw noSuchStream();
    const { head: { lastSeq, leased }, log, ended, watchMs } = found;
    for (const entry of log) {
      const { first, frames } = framesOf(entry);
      if (first > after + 1) throw gap("are no longer kept");
      while (after < entry.seq) {
        out.add(frames[++after - first], undefined, `${id}:${after}`);
        if (after % BURST === 0) await left.race(out.flush());
      }
    }
    if (ended && after === lastSeq) return;
    if (after >= lastSeq) {
      if (ended || !leased) throw gap("were lost with the server that ran it");
      if (runner.closing && !isWrittenBy(runner, id)) throw shuttingDown();
    }
    if (leased && watchMs && Date.now() - signalledAt >= watchMs) {
      signalledAt = Date.now();
      // Each word differs, since the writer hears only the latest.
      store.signal(streamKey(id), `watch ${randomUUID()}`).catch(() => {});
    }
    if (log.length === PAGE) continue;
    out.flush();
    pause = log.length ? FASTEST_POLL_MS : Math.min(2 * pause, SLOWEST_POLL_MS);
    await left.sleep(pause);
  }
}

function gap(why: string): CogitatorError {
  return failure(
    "STREAM_RESUME_GAP",
    `The stream's next events ${why}. Read the thread, or send the request again with its Idempotency-Key.`,
  );
}
