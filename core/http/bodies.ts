/**
 * A request's and a response's body, as web streams.
 * @module
 */

import { alreadyRead, BodyBuffer } from "../api/body.ts";
import type { Channel } from "../api/event_stream.ts";
import { Latch } from "../sse/latch.ts";

/** Bytes that may wait for a reader before the run waits too. */
const HIGH_WATER_MARK = 16_384;

const encoder = /* @__PURE__ */ new TextEncoder();

/** Reads a request's body, or gives `undefined` as soon as it passes `limit` bytes. */
export async function readBytes(
  request: Request,
  limit: number,
): Promise<Uint8Array | undefined> {
  if (request.bodyUsed) throw alreadyRead("Read a clone of the request.");
  const reader = request.body?.getReader();
  const body = new BodyBuffer(limit);
  for (let read; (read = (await reader?.read())?.value);) {
    // Cancelling would make some hosts drop the connection before the answer is sent.
    if (!body.add(read)) return void reader!.releaseLock();
  }
  return body.bytes;
}

/** A response's body. Its reader's leaving aborts `connection`, and the reverse. */
export class ResponseChannel implements Channel {
  /** For the `Response`. */
  readonly body: ReadableStream<Uint8Array>;

  readonly #connection: AbortController;
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  readonly #drained = new Latch();

  /** Opens the body. */
  constructor(connection: AbortController) {
    this.#connection = connection;
    this.body = new ReadableStream<Uint8Array>({
      start: (controller) => void (this.#controller = controller),
      pull: () => this.#drained.release(),
      cancel: () => {
        this.#controller = undefined;
        this.destroy();
      },
    }, { highWaterMark: HIGH_WATER_MARK, size: (chunk) => chunk.length });
  }

  /** Queues text. A promise means that the queue is full. */
  write(text: string): void | Promise<void> {
    const controller = this.#controller;
    if (!controller) return;
    controller.enqueue(encoder.encode(text));
    if (controller.desiredSize! > 0) return;
    return this.#drained.wait();
  }

  /** Queues the last text. */
  end(text: string): void {
    if (text) this.#controller?.enqueue(encoder.encode(text));
    this.#controller?.close();
    this.#controller = undefined;
    this.#drained.release();
  }

  /** Drops what is queued, and aborts the call. */
  destroy(): void {
    this.#controller?.error(
      new Error("The stream's reader fell too far behind."),
    );
    this.#controller = undefined;
    this.#drained.release();
    this.#connection.abort();
  }
}
