/**
 * Writing to a Koa response's socket, and noticing that its client has left.
 * @module
 */

import type { ServerResponse } from "node:http";
import type { Context } from "koa";
import { type Channel, SSE_HEADERS } from "../../core/api/event_stream.ts";
import type { Reply } from "../../core/api/operation.ts";
import { Latch } from "../../core/sse/latch.ts";

/** Gives Koa a whole answer, which middleware in front may still change. */
export function sendReply(
  ctx: Context,
  { status, headers, body }: Reply,
): void {
  ctx.status = status;
  ctx.set(headers);
  if (body !== undefined) ctx.body = body;
}

/** Takes the response from Koa, and gives it the status and headers of an event stream. */
export function setupSSEHeaders(ctx: Context): void {
  beginStream(ctx, SSE_HEADERS);
  ctx.res.flushHeaders();
}

/** Sets a stream's head, which then leaves with its first write. */
export function beginStream(
  ctx: Context,
  headers: Record<string, string>,
): void {
  ctx.respond = false;
  ctx.status = 200;
  ctx.set(headers);
}

/** A response whose body we write ourselves. */
export class Connection implements Channel {
  /** Whether the client left before the response ended. */
  gone = false;

  readonly #res: ServerResponse;
  readonly #drained = new Latch();

  /** Calls `onGone` when the client leaves, or now if it has left. */
  constructor(ctx: Context, onGone: () => void) {
    const res = this.#res = ctx.res;
    const closed = (): void => {
      this.#drained.release();
      if (res.writableEnded) return;
      this.gone = true;
      onGone();
    };
    // Not the request's "close", which fires as soon as its body has been read.
    res.on("close", closed);
    if (res.destroyed || !ctx.writable) closed();
  }

  /** Writes to the socket. A promise means that its buffer is full. */
  write(text: string): void | Promise<void> {
    if (this.gone || this.#res.write(text)) return;
    if (!this.#drained.waiting) {
      this.#res.once("drain", () => this.#drained.release());
    }
    return this.#drained.wait();
  }

  /** Ends the response. */
  end(text: string): void {
    if (!this.gone) this.#res.end(text);
  }

  /** Breaks the connection. */
  destroy(): void {
    this.#res.destroy();
  }
}
