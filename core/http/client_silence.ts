/**
 * Notices a connection that has died without closing, as when a phone changes
 * network or a server loses power.
 * @module
 */

import { MAX_TIMER_DELAY } from "../chat/options.ts";
import { DEFAULT_HEARTBEAT_MS, HEARTBEAT_HEADER } from "../sse/heartbeat.ts";

/** Heartbeats in a row that may go missing. */
const MISSED = 4;
/** However quick the heartbeat, a network or a server may stall for a few of these. */
const SHORTEST_BEAT_MS = 1_000;

/**
 * Watches one stream's waits for the network. It counts a timer's ticks and not
 * time, so a process that was itself suspended does not blame the connection.
 */
export class SilenceWatch {
  readonly #onSilence: () => void;
  #beatMs = 0;
  #missed = 0;
  #waiting = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** @param onSilence Must make the wait that is under way settle. */
  constructor(onSilence: () => void) {
    this.#onSilence = onSilence;
  }

  /** Learns how often a server beats. Until then, and if it never does, nothing is watched. */
  expect({ headers, body }: Response): void {
    const ms = Number(headers.get(HEARTBEAT_HEADER) ?? DEFAULT_HEARTBEAT_MS);
    // With no body stream, nothing arrives until everything has.
    this.#beatMs = body && ms > 0
      ? Math.min(Math.max(ms, SHORTEST_BEAT_MS), MAX_TIMER_DELAY)
      : 0;
  }

  /** Gives `wait` back, and watches it. Waits share a timer, so a read costs none. */
  over<T>(wait: Promise<T>): Promise<T> {
    if (!this.#beatMs) return wait;
    this.#waiting = true;
    this.#missed = 0;
    this.#timer ??= setTimeout(this.#tick, this.#beatMs);
    wait.then(this.#settled, this.#settled);
    return wait;
  }

  /** Watches no more. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#beatMs = 0;
  }

  readonly #settled = (): void => {
    this.#waiting = false;
  };

  readonly #tick = (): void => {
    this.#timer = undefined;
    // A caller who is slow to ask for more is not the connection's fault.
    if (!this.#waiting) return;
    if (++this.#missed > MISSED) this.#onSilence();
    else this.#timer = setTimeout(this.#tick, this.#beatMs);
  };
}
