/**
 * The states and events that both machines share.
 * @module
 */

import type { EventObject, MachineContext, StateMachine } from "xstate";
import type { StreamChunk } from "../protocol/chunk.ts";

/** Where a reply is in its life. */
export type LifecycleState =
  | "idle"
  | "connecting"
  | "streaming"
  | "done"
  | "error"
  | "aborted";

/** What can happen to a reply once it has been asked for. */
export type LifecycleEvent =
  | { type: "CHUNK"; chunk: StreamChunk }
  | { type: "DONE" }
  | { type: "ERROR"; error: Error | string }
  | { type: "ABORT" }
  | { type: "RESET" };

/**
 * A machine over {@link LifecycleState}, with no actors, guards or input to provide.
 * @ignore `deno doc` takes xstate's types for private ones.
 */
export type LifecycleMachine<
  Context extends MachineContext,
  Event extends EventObject,
> = StateMachine<
  Context,
  Event,
  Record<never, never>,
  never,
  never,
  never,
  never,
  LifecycleState,
  string,
  unknown,
  unknown,
  EventObject,
  Record<string, unknown>,
  { states: Record<LifecycleState, Record<never, never>> }
>;

/** Gives the state that a chunk leads to. A failed or aborted reply never reaches `done`. */
export function stateAfter(
  chunk: StreamChunk,
): "streaming" | "error" | "aborted" {
  if (chunk.type === "error") return "error";
  return chunk.type === "finish" && chunk.finishReason === "abort"
    ? "aborted"
    : "streaming";
}

/** Gives the words of a failure, since a machine's context should survive `JSON.stringify`. */
export function errorText(error: Error | string): string {
  return typeof error === "string" ? error : error.message;
}
