/**
 * Puts off the opening of a stream, so that a refusal is still an ordinary error answer.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import type { RunEvent, RunSink } from "../protocol/run.ts";
import { DEFAULT_HEARTBEAT_MS } from "../sse/heartbeat.ts";
import type { Call } from "./operation.ts";

/**
 * Waits for a decision and the run that it lets go on. The stream shows
 * nothing of that run, and opens when its first heartbeat is due.
 */
export function keepingAlive<Receipt>(
  { sink, api: { sseHeartbeatMs = DEFAULT_HEARTBEAT_MS } }: Call,
  decided: Promise<Receipt>,
): Promise<Receipt> {
  if (!sink || !sseHeartbeatMs) return decided;
  const timer = setTimeout(() => {
    sink.event({ type: "start", runId: "", messageId: generateId("msg") });
    sink.flush?.();
  }, sseHeartbeatMs);
  return decided.finally(() => clearTimeout(timer));
}

/** Keeps a run's `start` back until its next event, by when it is past whatever can refuse it. */
export function afterRefusals(sink: RunSink): RunSink {
  let start: RunEvent | undefined;
  let open = false;
  return {
    event(event) {
      if (!open) {
        if (event.type === "start") return void (start = event);
        open = true;
        if (start) sink.event(start);
      }
      sink.event(event);
    },
    flush: () => open ? sink.flush?.() : undefined,
  };
}
