/**
 * The one state chart behind both machines.
 * @module
 */

import {
  assign,
  createMachine,
  type EventObject,
  type MachineContext,
} from "xstate";
import {
  type LifecycleEvent,
  type LifecycleMachine,
  stateAfter,
} from "./lifecycle.ts";

/** What sets one machine apart. */
export interface MachineParts<Context, Start extends EventObject> {
  /** The machine's id. */
  id: string;
  /** The type of the event that asks for a reply. */
  start: Start["type"];
  /** Makes the context of the `idle` state. */
  initial(): Context;
  /** Gives the changes that an accepted event makes, leaving `context` as it is. */
  update(context: Context, event: Start | LifecycleEvent): Partial<Context>;
}

/** Builds `idle → connecting → streaming → done | error | aborted` around a context. */
export function buildMachine<
  Context extends MachineContext,
  Start extends EventObject,
>(
  { id, start, initial, update }: MachineParts<Context, Start>,
): LifecycleMachine<Context, Start | LifecycleEvent> {
  const actions = assign(({ context, event }) =>
    update(context as Context, event as Start | LifecycleEvent)
  );
  const resting = { [start]: { target: "connecting", actions } };
  const active = {
    CHUNK: ["streaming", "error", "aborted"].map((target) => ({
      guard: ({ event }: { event: LifecycleEvent }) =>
        event.type === "CHUNK" && stateAfter(event.chunk) === target,
      target,
      actions,
    })),
    DONE: { target: "done", actions },
    ERROR: { target: "error", actions },
    ABORT: { target: "aborted", actions },
  };
  // xstate cannot infer a chart whose event names are parameters.
  return createMachine({
    id,
    initial: "idle",
    context: initial,
    on: { RESET: { target: ".idle", actions: assign(initial) } },
    states: {
      idle: { on: resting },
      connecting: { on: active },
      streaming: { on: active },
      done: { on: resting },
      error: { on: resting },
      aborted: { on: resting },
    },
  } as never) as unknown as LifecycleMachine<Context, Start | LifecycleEvent>;
}
