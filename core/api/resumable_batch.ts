/**
 * A batch of frames as one entry of a log. Most of a delta's frame repeats the
 * one before, so each is kept as the length of their shared start, and the rest.
 * @module
 */

import type { LogEntry } from "../store/store.ts";

/** The value of an entry that holds `frames`. Its `seq` must be the number of the last. */
export function packFrames(frames: readonly string[]): string {
  const packed: (number | string)[] = [];
  let previous = "";
  for (const frame of frames) {
    const most = Math.min(frame.length, previous.length);
    let shared = 0;
    while (
      shared < most && frame.charCodeAt(shared) === previous.charCodeAt(shared)
    ) shared++;
    packed.push(shared, frame.slice(shared));
    previous = frame;
  }
  return JSON.stringify(packed);
}

/** The frames of one entry of a log, and the number of the first. */
export function framesOf(
  { seq, value }: LogEntry,
): { first: number; frames: string[] } {
  const packed = JSON.parse(value);
  const frames: string[] = [];
  for (let at = 0, frame = ""; at < packed.length; at += 2) {
    frames.push(frame = frame.slice(0, packed[at]) + packed[at + 1]);
  }
  return { first: seq - frames.length + 1, frames };
}
