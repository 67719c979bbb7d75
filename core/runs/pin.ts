/**
 * Keeps retention and eviction away from records that someone still needs.
 * @module
 */

import type { Hold } from "./hold.ts";
import type { Journal } from "./journal.ts";
import { Waits } from "./waits.ts";

/** The ids of paused runs, such as swarms', that belong to a thread but have records of their own. */
export function pausedGuests(thread: Journal): string[] {
  return thread.at("guest").entries<{ paused?: boolean }>()
    .flatMap(([id, { paused }]) => paused ? id : []);
}

/**
 * Pins a record that waits for an answer or holds undelivered usage, and
 * unpins any other. Its summary shows which, as `waiting` and `pinned`.
 */
export function pinIfUnsettled(hold: Hold): boolean {
  const waiting = new Waits(hold.journal).shown().length > 0 ||
    pausedGuests(hold.journal).length > 0;
  const pinned = waiting || !hold.journal.at("usage").isEmpty();
  if (pinned || hold.summary.pinned) {
    hold.describe({
      pinned: pinned || undefined,
      waiting: waiting || undefined,
    });
    hold.pin(pinned);
  }
  return pinned;
}
