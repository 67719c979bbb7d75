/**
 * Gathers frames, and writes them to a connection once per burst.
 * @module
 */

import { MAX_TIMER_DELAY } from "../chat/options.ts";
import { DEFAULT_HEARTBEAT_MS } from "../sse/heartbeat.ts";
import { Backlog, MAX_BACKLOG } from "./backlog.ts";
import type { Frames } from "./operation.ts";

/** The body of a response that is under way. */
export interface Channel {
  /** Sends text. A promise means that the reader is behind, and settles when it catches up or leaves. */
  write(text: string): void | Promise<void>;
  /** Sends the last text. */
  end(text: string): void;
  /** Breaks the connection, which aborts the call. */
  destroy(): void;
}

/** The headers of every event stream. They ask proxies neither to buffer nor to compress. */
export const SSE_HEADERS: Readonly<Record<string, string>> = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

/** @throws {RangeError} Unless `ms` is absent, or a whole number that a timer can wait. */
export function checkHeartbeat(ms: number = 0): void {
  if (Number.isInteger(ms) && ms >= 0 && ms <= MAX_TIMER_DELAY) return;
  throw new RangeError(
    `The heartbeat must be 0 or a whole number of milliseconds, not ${ms}.`,
  );
}

/** One response's server-sent events. */
export class EventStream implements Frames {
  #pending = "";
  #channel: Channel | undefined;
  #heartbeat: ReturnType<typeof setInterval> | undefined;
  #behind: Promise<void> | undefined;
  #backlog: Backlog | undefined;

  /** Whether frames are being sent. */
  get isOpen(): boolean {
    return this.#channel !== undefined;
  }

  /** Begins sending, with a `: keep-alive` comment every `heartbeatMs`. */
  open(channel: Channel, heartbeatMs: number = DEFAULT_HEARTBEAT_MS): void {
    this.#channel = channel;
    if (!heartbeatMs) return;
    this.#heartbeat = setInterval(() => {
      if (this.#behind) return;
      this.#pending += ": keep-alive\n\n";
      this.flush();
    }, heartbeatMs);
  }

  /** Adds a frame to the next write. `id` is its `id:` field. */
  add(data: string, event?: string, id?: string): void {
    if (id) this.#pending += "id: " + id + "\n";
    if (event) this.#pending += `event: ${event}\n`;
    this.#pending += "data: " + data + "\n\n";
  }

  /** Writes what has gathered. A promise means that the reader is behind. */
  flush(): void | Promise<void> {
    const text = this.#pending;
    this.#pending = "";
    if (!text || !this.#channel) return this.#behind;
    if (this.#backlog) {
      this.#backlog.add(text);
      if (this.#backlog.length > MAX_BACKLOG) return this.#close()?.destroy();
    } else {
      const drained = this.#channel.write(text);
      if (drained) this.#behind = this.#catchUp(drained);
    }
    return this.#behind;
  }

  /** Writes what has gathered, and ends the response. */
  end(): void {
    while (this.#backlog?.length) this.#channel!.write(this.#backlog.shift());
    this.#close()?.end(this.#pending);
    this.#pending = "";
  }

  /** Keeps frames back from now on, and hands them over as the reader takes them. */
  async #catchUp(drained: Promise<void>): Promise<void> {
    const backlog = this.#backlog = new Backlog();
    await drained;
    while (this.#channel && backlog.length) {
      await this.#channel.write(backlog.shift());
    }
    this.#behind = this.#backlog = undefined;
  }

  #close(): Channel | undefined {
    const channel = this.#channel;
    this.#channel = this.#backlog = undefined;
    clearInterval(this.#heartbeat);
    return channel;
  }
}
