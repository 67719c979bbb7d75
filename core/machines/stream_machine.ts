/**
 * One stream's state, with no conversation around it.
 * @module
 */

import type { FinishReason, StreamChunk } from "../protocol/chunk.ts";
import { buildMachine } from "./build_machine.ts";
import {
  errorText,
  type LifecycleEvent,
  type LifecycleMachine,
} from "./lifecycle.ts";

/** What {@link streamMachine} holds. It does not grow with the stream. */
export interface StreamMachineContext {
  /** How many chunks have arrived. */
  chunkCount: number;
  /** The latest of them. */
  lastChunk: StreamChunk | undefined;
  /** Why the first choice ended. */
  finishReason: FinishReason | undefined;
  /** Why the stream failed, in the `error` state. */
  error: string | undefined;
}

/** What {@link streamMachine} takes. `START` is ignored while a stream is under way. */
export type StreamMachineEvent = { type: "START" } | LifecycleEvent;

function initial(): StreamMachineContext {
  return {
    chunkCount: 0,
    lastChunk: undefined,
    finishReason: undefined,
    error: undefined,
  };
}

function update(
  context: StreamMachineContext,
  event: StreamMachineEvent,
): Partial<StreamMachineContext> {
  if (event.type === "START") return initial();
  if (event.type === "ERROR") return { error: errorText(event.error) };
  if (event.type !== "CHUNK") return {};
  const { chunk } = event;
  return {
    chunkCount: context.chunkCount + 1,
    lastChunk: chunk,
    ...chunk.type === "error" && { error: chunk.error },
    ...chunk.type === "finish" && !chunk.index &&
      { finishReason: chunk.finishReason },
  };
}

/**
 * An XState machine for one stream:
 * `idle → connecting → streaming → done | error | aborted`.
 */
export const streamMachine: LifecycleMachine<
  StreamMachineContext,
  StreamMachineEvent
> = /* @__PURE__ */ buildMachine<StreamMachineContext, StreamMachineEvent>({
  id: "stream",
  start: "START",
  initial,
  update,
});
