/**
 * Notes on a thread which resumable stream its run writes, for a reloaded page to find.
 * @module
 */

import type { Hold } from "./hold.ts";
import type { Journal } from "./journal.ts";

/** The stream of the run that holds a thread. */
export interface LiveStream {
  /** The stream's id. */
  id: string;
  /** The `seq` of the thread's last message before that run. */
  after: number;
}

/** Reads the note. It holds only while the thread is leased, since a crash leaves it behind. */
export function liveStreamOf(thread: Journal): LiveStream | undefined {
  return thread.get<LiveStream>("stream");
}

/** Writes or removes the note, if the held record is a thread. */
export function setLiveStream(
  hold: Hold | undefined,
  id: string | undefined,
): void {
  if (hold?.head.kind !== "thread") return;
  if (id) hold.journal.set("stream", { id, after: hold.lastSeq });
  else if (liveStreamOf(hold.journal)) hold.journal.delete("stream");
}
