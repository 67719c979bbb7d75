/**
 * Serves a stream whose run outlives its connection, and its reconnections.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { failure } from "../protocol/error.ts";
import type { RunSink } from "../protocol/run.ts";
import { shuttingDown } from "../runs/runner.ts";
import { Stopper } from "../runs/stopper.ts";
import { checkAnonymous } from "./caller.ts";
import { refusalOf } from "./errors.ts";
import { EventStream, SSE_HEADERS } from "./event_stream.ts";
import { keyOf } from "./idempotency.ts";
import type { Call, Frames, Operation } from "./operation.ts";
import { execute } from "./perform.ts";
import { framesOf } from "./resumable_batch.ts";
import {
  findStream,
  followLog,
  noSuchStream,
  type Position,
  readStream,
  streamIdOfKey,
} from "./resumable_follower.ts";
import { StreamLog, type StreamSummary } from "./resumable_log.ts";
import type { OpenStream } from "./serve.ts";

/** Characters that may pile up for a reader, who then goes on from the log. */
const MAX_LAG = 256 * 1024;
const TWIN_POLL_MS = 50;

/** Names the route that begins a stream. */
export function routeOf(
  { path }: Operation,
  { basePath, params }: Call,
): string {
  return JSON.stringify([basePath, path, params]);
}

/** Answers with a stream's frames after `from`. The caller has been checked. */
export async function serveLog(
  { errorBody }: Operation,
  call: Call,
  from: Position,
  openStream: OpenStream,
): Promise<undefined> {
  const out = new EventStream();
  const channel = openStream({ ...SSE_HEADERS });
  out.open(channel, call.api.sseHeartbeatMs);
  // Sends the head, though the run may be silent for long.
  channel.write(": attached\n\n");
  await followLog(call, from, out, errorBody);
  out.end();
}

/** Answers a POST that was sent again with `Last-Event-ID`. It starts nothing, so its body does not count. */
export async function serveReconnection(
  operation: Operation,
  call: Call,
  from: Position,
  openStream: OpenStream,
): Promise<undefined> {
  checkAnonymous(call.api.anonymous, call.caller.auth);
  const { route } = await findStream(call, from.id);
  // The route is stored with the first batch, which the first frame may outrun.
  if (route && route !== routeOf(operation, call)) throw noSuchStream();
  return await serveLog(operation, call, from, openStream);
}

/** Does an admitted operation, and logs its stream. */
export async function serveResumably(
  operation: Operation,
  call: Call,
  target: unknown,
  openStream: OpenStream,
): Promise<undefined> {
  const { runner } = call.api.runtime;
  const early = new Stopper();

  // Until the first frame the caller has no id to come back with, so leaving aborts.
  const detach = early.stopOn(
    call.signal,
    () => failure("STREAM_ABORTED", "The caller left before the stream began."),
  );
  try {
    const log = await logFor(operation, call, early);
    if (!(log instanceof StreamLog)) {
      return await serveLog(operation, call, log, openStream);
    }
    const reader = new FirstReader(operation, call, log, (headers) => {
      detach();
      return openStream(headers);
    });
    await runner.finish(write(operation, call, target, log, reader));
    await reader.end();
  } finally {
    detach();
  }
}

/**
 * Opens a log for the call. A request that is sent again before its sender has
 * seen any id is known by its key, and is given its first try's log instead.
 */
async function logFor(
  operation: Operation,
  call: Call,
  parent: Stopper,
): Promise<StreamLog | Position> {
  const { api: { runtime: { runner }, resumableStreams }, caller } = call;
  // The log of another vendor's protocol may begin with a recap, which the sender has.
  const key = operation.group === "protocols" ? undefined : keyOf(call);
  const route = routeOf(operation, call);
  let id = key && await streamIdOfKey(call, key);
  const request = key && await digest([route, key, call.input]);
  while (true) {
    if (runner.closing) throw shuttingDown();
    // A record with no frames is not taken over: its writer may have sent some.
    const twin = id && await readStream(call, id, { limit: 1 });
    const log = !twin && await StreamLog.open(runner, {
      ...Object(resumableStreams),
      id,
      userId: caller.userId,
      threadId: operation.threadId?.(call),
      route,
      request,
      parent,
    });
    if (log) return log;
    if (!twin || (!twin.log.length && twin.head.leased)) {
      // It may yet be refused, and then it is this one's turn.
      await parent.sleep(TWIN_POLL_MS);
      continue;
    }
    const sound = twin.ended ? twin.ended === "finish" : twin.head.leased;
    if (
      sound && twin.request === request && framesOf(twin.log[0]).first === 1
    ) {
      await findStream(call, id!);
      return { id: id!, after: 0 };
    }
    id = undefined;
  }
}

/** Runs the operation into its log. @throws What failed before any frame. */
async function write(
  operation: Operation,
  call: Call,
  target: unknown,
  log: StreamLog,
  reader: FirstReader,
): Promise<void> {
  const frames: Frames = {
    add(data) {
      // Stopped before it began, it must leave no log for its retry to join.
      if (!log.seq && log.stopper.reason) return;
      log.add(data);
      reader.add(data);
    },
    recap(data) {
      if (!log.stopper.reason) log.add(data);
    },
  };
  const encoder = operation.stream!(frames, call, target)!;
  const sink: RunSink = {
    event(event) {
      if (event.type === "start") log.threadId ??= event.threadId;
      encoder.event(event);
    },
    // The run waits for the store, never for a reader: that one may be gone for good.
    flush: () => (reader.flush(), log.flush()),
  };
  const { id: streamId, stopper: { signal } } = log;
  let ended: StreamSummary["ended"] = "error";
  try {
    const running = { ...call, sink, signal, streamId };
    const answer = await execute(operation, running, target);
    log.threadId ??= Object(answer).threadId;
    encoder.finish(answer);
    if (!log.seq) log.stopper.check();
    ended = "finish";
  } catch (error) {
    if (!log.seq) throw error;
    encoder.fail(refusalOf(error, call.api.runtime.logger));
  } finally {
    await log.close(ended);
  }
}

/** The connection that began a run. It gets each frame at once, for as long as it keeps up. */
class FirstReader {
  readonly #out = new EventStream();
  readonly #operation: Operation;
  readonly #call: Call;
  readonly #log: StreamLog;
  readonly #openStream: OpenStream;
  #opened = false;
  /** Characters added since it was last level with the run. */
  #lag = 0;
  #behind: void | Promise<void> = undefined;
  #following: Promise<void> | undefined;

  constructor(
    operation: Operation,
    call: Call,
    log: StreamLog,
    openStream: OpenStream,
  ) {
    this.#operation = operation;
    this.#call = call;
    this.#log = log;
    this.#openStream = openStream;
    log.isWatched = () =>
      !call.signal.aborted && !this.#following && !this.#out.flush();
  }

  /** Takes the frame that the log has just numbered. */
  add(data: string): void {
    if (this.#following) return;
    const { id, seq } = this.#log;
    if (!this.#opened) {
      this.#opened = true;
      const channel = this.#openStream({ ...SSE_HEADERS });
      this.#out.open(channel, this.#call.api.sseHeartbeatMs);
    }
    this.#out.add(data, undefined, id + ":" + seq);
    if (this.#behind) this.#lag += data.length;
  }

  flush(): void {
    if (this.#following) return;
    this.#behind = this.#out.flush();
    if (!this.#behind) this.#lag = 0;
    if (this.#lag <= MAX_LAG && !this.#call.signal.aborted) return;
    const { id, seq: after } = this.#log;
    this.#following = followLog(
      this.#call,
      { id, after },
      this.#out,
      this.#operation.errorBody,
    )
      .then(() => this.#out.end());
  }

  /** Resolves once the response has ended. */
  async end(): Promise<void> {
    await this.#following;
    this.#out.end();
  }
}
