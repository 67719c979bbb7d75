/**
 * A run's events as an async iterator.
 * @module
 */

import { abortWith } from "../chat/on_abort.ts";
import type { RunSink } from "../protocol/run.ts";
import { Latch } from "../sse/latch.ts";
import type { WorkflowEvent, WorkflowResult } from "./options.ts";

/** How many events the run may get ahead of its reader. */
const MAX_UNREAD = 64;

/** Starts a run at the first read, and stops it if the reader leaves early. */
export async function* streamEvents<State>(
  signal: AbortSignal | undefined,
  start: (options: { sink: RunSink; signal: AbortSignal }) => Promise<
    WorkflowResult<State>
  >,
): AsyncGenerator<WorkflowEvent<State>, void> {
  let unread: WorkflowEvent<State>[] = [];
  /** Each node's last unread event, once the reader is behind. */
  const latest = new Map<unknown, WorkflowEvent<State>>();
  let wakeReader: (() => void) | undefined;
  const drained = new Latch();
  let ended = false;
  const sink: RunSink = {
    event(event) {
      if (event.type !== "workflow") return;
      const next = { type: event.event, ...event.data } as WorkflowEvent<State>;
      if ("nodeName" in next && unread.length >= MAX_UNREAD) {
        // A report cannot wait for the reader, so it takes the place of the one before.
        const last = latest.get(next.nodeName);
        if (next.type === "node_progress" && last?.type === next.type) {
          return void (last.progress = next.progress);
        }
        latest.set(next.nodeName, next);
      }
      unread.push(next);
      wakeReader?.();
    },
    flush: () => unread.length < MAX_UNREAD ? undefined : drained.wait(),
  };
  const controller = new AbortController();
  const unfollow = signal && abortWith(controller, signal);
  const running = start({ sink, signal: controller.signal });
  const settled = running.catch(() => {}).then(() => {
    ended = true;
    wakeReader?.();
  });
  try {
    while (!ended || unread.length) {
      if (!unread.length) await new Promise<void>((wake) => wakeReader = wake);
      const batch = unread;
      unread = [];
      latest.clear();
      drained.release();
      yield* batch;
    }
    const result = await running;
    yield { type: `workflow_${result.status}`, result };
  } finally {
    unfollow?.();
    if (!ended) controller.abort();
    await settled;
  }
}
