/**
 * Answers a call over HTTP, whole or as a stream, for any framework.
 * @module
 */

import type { RunSink } from "../protocol/run.ts";
import type { Logger } from "../runs/logger.ts";
import { HEARTBEAT_HEADER } from "../sse/heartbeat.ts";
import { refusalOf } from "./errors.ts";
import { type Channel, EventStream, SSE_HEADERS } from "./event_stream.ts";
import type { Call, Operation, Reply } from "./operation.ts";
import { admit, execute } from "./perform.ts";
import { serveLog, serveReconnection, serveResumably } from "./resumable.ts";
import { lastEventOf, type Position } from "./resumable_follower.ts";

/** Sends the status 200 and these headers, and gives the body to write to. */
export type OpenStream = (headers: Record<string, string>) => Channel;

/** A JSON answer. Answers are one user's own, so no cache may keep them. */
export function jsonReply(
  status: number,
  value: unknown,
  headers?: Record<string, string>,
): Reply {
  return {
    status,
    headers: {
      "content-type": "application/json; charset=utf-8",
      "cache-control": "no-store",
      ...headers,
    },
    body: JSON.stringify(value),
  };
}

/** The answer to a failure, masked and logged. */
export function errorReply(
  error: unknown,
  logger: Logger,
  operation?: Operation,
): Reply {
  const refusal = refusalOf(error, logger);
  const { status, headers, message, code, fields } = refusal;
  const body = operation?.errorBody?.(refusal) ??
    { error: { message, code, ...fields } };
  return jsonReply(status, body, headers);
}

/**
 * Does an operation. A stream opens at the run's first event, so that whatever
 * is refused before then is an ordinary error answer.
 *
 * @returns The answer, or `undefined` once a stream has ended.
 * @throws What failed before any stream opened. Answer it with {@link errorReply}.
 */
export async function serve(
  operation: Operation,
  call: Call,
  openBare: OpenStream,
): Promise<Reply | undefined> {
  const beat = call.api.sseHeartbeatMs;
  const openStream: OpenStream = beat === undefined
    ? openBare
    : (headers) => openBare({ ...headers, [HEARTBEAT_HEADER]: `${beat}` });
  const from = operation.startsWork && operation.stream && lastEventOf(call);
  if (from) return serveReconnection(operation, call, from, openStream);
  const target = await admit(operation, call);
  const stream = new EventStream();
  const encoder = operation.stream?.(stream, call, target);
  if (!encoder) {
    const answer = await execute(operation, call, target);
    if (operation.follows) {
      if (!answer) {
        return { status: 204, headers: { "cache-control": "no-store" } };
      }
      return serveLog(operation, call, answer as Position, openStream);
    }
    if (operation.reply) return operation.reply(answer);
    const { status = 200 } = operation;
    return status === 204 ? { status, headers: {} } : jsonReply(status, answer);
  }
  // Leaving aborts the run of a protocol that has no way to come back.
  if (call.api.resumableStreams && operation.startsWork && encoder.resumable) {
    return serveResumably(
      operation,
      call,
      target,
      (headers) => openStream({ ...headers, ...encoder.headers }),
    );
  }

  let opened = false;
  const open = (): void => {
    opened = true;
    const channel = openStream({ ...SSE_HEADERS, ...encoder.headers });
    stream.open(channel, call.api.sseHeartbeatMs);
  };
  const sink: RunSink = {
    event(event) {
      if (!opened) open();
      encoder.event(event);
    },
    flush: () => stream.flush(),
  };
  try {
    encoder.finish(await execute(operation, { ...call, sink }, target));
    if (!opened) open();
  } catch (error) {
    if (!opened) throw error;
    encoder.fail(refusalOf(error, call.api.runtime.logger));
  } finally {
    stream.end();
  }
}
