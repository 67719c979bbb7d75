/**
 * A connection's outgoing frames: written in batches, and never without bound.
 * @module
 */

import { Buffer } from "node:buffer";
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { Backlog } from "../../core/api/backlog.ts";
import { cancelled, inTime } from "../../core/runs/stopper.ts";
import { Latch } from "../../core/sse/latch.ts";

/** How long a client has to take its last frames, and again to acknowledge the close. */
export const CLOSE_TIMEOUT_MS = 5_000;

/** Bytes in the socket's queue above which its reader is behind. */
const HIGH_WATER = 65_536;

/** Gathers frames, and hands each batch to the socket as one write. */
export class Outbox {
  readonly #socket: WebSocket;
  readonly #stream: Duplex;
  readonly #limit: number;
  /** Waited on for as long as the reader is behind. */
  readonly #drained = new Latch();
  #frames: string[] = [];
  /** Frames kept back meanwhile. They are JSON, so each is one line. */
  readonly #backlog = new Backlog();
  #backlogBytes = 0;
  #unansweredPing: Buffer | undefined;
  /** Writes that the socket has yet to finish. Its stream cannot tell, since Bun's `ws` bypasses that. */
  #writing = 0;
  readonly #written = (error?: Error): void => {
    this.#writing--;
    if (!error && this.#drained.waiting) this.#catchUp();
  };

  /**
   * @param stream The connection under `socket`.
   * @param limit Unsent bytes above which the connection is dropped.
   */
  constructor(socket: WebSocket, stream: Duplex, limit: number) {
    this.#socket = socket;
    this.#stream = stream;
    this.#limit = limit;
    socket.on("close", () => this.#drained.release());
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
    if (!this.#mayWrite()) return;
    if (this.#drained.waiting) {
      const lines = frames.join("\n") + "\n";
      this.#backlog.add(lines);
      this.#backlogBytes += Buffer.byteLength(lines);
    } else this.#write(frames);
    return this.#paced();
  }

  /** Answers a ping. A reader who is behind gets only the latest answer, as RFC 6455 allows. */
  pong(data: Buffer): void {
    if (!this.#mayWrite()) return;
    if (this.#drained.waiting) this.#unansweredPing = data;
    else this.#writePong(data);
    this.#paced();
  }

  /** Closes the socket, after the frames that were kept back. */
  close(code: number, reason: string): void {
    const socket = this.#socket;
    if (!this.#drained.waiting) return socket.close(code, reason);
    inTime(this.#drained.waiting, CLOSE_TIMEOUT_MS, cancelled)
      .then(() => socket.close(code, reason), () => socket.terminate());
  }

  /**
   * Whether the connection can take more. Only model output can be held back,
   * so a reader that lets anything else pile up is dropped here. The check comes
   * before a write, which lets one answer be larger than the limit.
   */
  #mayWrite(): boolean {
    const socket = this.#socket;
    if (socket.bufferedAmount + this.#backlogBytes > this.#limit) {
      socket.terminate();
    }
    return socket.readyState === socket.OPEN;
  }

  #write(frames: string[]): void {
    this.#stream.cork();
    const last = frames.pop()!;
    for (const frame of frames) this.#socket.send(frame);
    this.#writing++;
    this.#socket.send(last, this.#written);
    this.#stream.uncork();
  }

  #writePong(data: Buffer): void {
    this.#writing++;
    this.#socket.pong(data, false, this.#written);
  }

  get #isFull(): boolean {
    return this.#writing > 0 && this.#socket.bufferedAmount > HIGH_WATER;
  }

  /** Notes whether the reader has fallen behind, and gives the wait if so. */
  #paced(): Promise<void> | undefined {
    return this.#isFull ? this.#drained.wait() : this.#drained.waiting;
  }

  #catchUp(): void {
    while (!this.#isFull) {
      if (this.#unansweredPing) {
        this.#writePong(this.#unansweredPing);
        this.#unansweredPing = undefined;
      } else if (this.#backlog.length) {
        const lines = this.#backlog.shift();
        this.#backlogBytes -= Buffer.byteLength(lines);
        this.#write(lines.slice(0, -1).split("\n"));
      } else return this.#drained.release();
    }
  }
}
