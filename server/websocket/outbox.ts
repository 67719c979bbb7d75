/**
 * A connection's outgoing frames: written in batches, and never without bound.
 * @module
 */

import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { Latch } from "../../core/runs/latch.ts";

/** Unsent bytes above which a run waits for its reader. */
const HIGH_WATER = 65_536;

/** Gathers frames, and hands each batch to the socket as one write. */
export class Outbox {
  readonly #socket: WebSocket;
  readonly #stream: Duplex;
  readonly #limit: number;
  readonly #drained = new Latch();
  #frames: string[] = [];

  /**
   * @param stream The connection under `socket`.
   * @param limit Unsent bytes above which the connection is dropped.
   */
  constructor(socket: WebSocket, stream: Duplex, limit: number) {
    this.#socket = socket;
    this.#stream = stream;
    this.#limit = limit;
    const release = (): void => this.#drained.release();
    stream.on("drain", release);
    socket.on("close", release);
  }

  /** Queues the JSON text of a frame. */
  add(frame: string): void {
    this.#frames.push(frame);
  }

  /**
   * Writes what is queued.
   * @returns A promise when the reader is behind. It resolves on a close too.
   */
  flush(): Promise<void> | undefined {
    const frames = this.#frames;
    if (frames.length === 0) return this.#drained.waiting;
    this.#frames = [];
    if (!this.mayWrite()) return;
    this.#stream.cork();
    for (const frame of frames) this.#socket.send(frame);
    this.#stream.uncork();
    if (
      this.#stream.writableNeedDrain && this.#socket.bufferedAmount > HIGH_WATER
    ) {
      return this.#drained.wait();
    }
    return this.#drained.waiting;
  }

  /**
   * Whether the connection can take more. Only model output can be held back,
   * so a reader that lets anything else pile up is dropped here. The check comes
   * before a write, which lets one answer be larger than the limit.
   */
  mayWrite(): boolean {
    const socket = this.#socket;
    if (socket.bufferedAmount > this.#limit) socket.terminate();
    return socket.readyState === socket.OPEN;
  }
}
