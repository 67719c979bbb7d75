/**
 * An agent's run as the steps of a timeline.
 * @module
 */

import type { ClientEvent } from "../../../core/http/client_types.ts";
import type { ThreadMessage } from "../../../core/runtime/thread_view.ts";
import type { RunTimeline } from "./timeline.ts";

/** Gives what records a leg's events, timed as they arrive. */
export function recordLeg(timeline: RunTimeline): (event: ClientEvent) => void {
  const calls = new Set<string>();
  return (event) => {
    if (event.type.endsWith("-delta")) return;
    const at = performance.now();
    const wait = (): void =>
      timeline.begin("wait", "Waiting for the model", "wait", at);
    timeline.end("wait", { at });
    switch (event.type) {
      case "start":
        return wait();
      case "reasoning-start":
        return timeline.begin(event.id, "Reasoning", "reasoning", at);
      case "text-start":
        return timeline.begin(event.id, "Answer", "text", at);
      case "reasoning-end":
      case "text-end":
        return timeline.end(event.id, { at });
      case "tool-call-start":
        calls.add(event.id);
        return timeline.begin(`call ${event.id}`, event.toolName, "tool", at);
      case "tool-result": {
        const state = event.error === undefined ? "done" : "failed";
        timeline.end(`call ${event.toolCallId}`, { at, state });
        calls.delete(event.toolCallId);
        if (calls.size === 0) wait();
        return;
      }
      case "finish":
        return timeline.total(event.usage ?? {});
    }
  };
}

/** Draws a run that the page did not watch: a user's message, and those up to the next. */
export function recordStored(
  timeline: RunTimeline,
  [asked, ...replies]: ThreadMessage[],
): void {
  let from = asked.createdAt;
  for (const [index, message] of replies.entries()) {
    const { role, name = "Model", createdAt: at, decision, error } = message;
    const kind = role === "tool" ? "tool" : "text";
    timeline.begin("", name, kind, Math.max(from, decision?.decidedAt ?? 0));
    const state = message.metadata?.interrupted
      ? "stopped"
      : error === undefined
      ? "done"
      : "failed";
    timeline.end("", { at, state, tokens: message.tokenCount });
    // The calls of one reply run side by side.
    if (role !== "tool" || replies[index + 1]?.role !== "tool") from = at;
  }
  timeline.settle("stopped", undefined, "stored");
  timeline.remark("From stored messages. Tokens estimate each one's size.");
}
