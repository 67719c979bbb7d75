/**
 * Calls that wait for an approver while their conversation goes on.
 * @module
 */

import type { Scope } from "../runs/run.ts";
import {
  type CallState,
  claimCallId,
  fingerprint,
  loadCall,
  waitsOf,
} from "./call_state.ts";
import type { Transcript } from "./messages.ts";
import { type Deferral, openTurn, PENDING } from "./turn.ts";

/** The deferred calls that wait for nobody any more, and that this run may go on with. */
export function decidedCalls(scope: Scope): CallState[] {
  const { run, journal } = scope;
  return journal.at("deferred").entries<Deferral>().flatMap(([id, origin]) => {
    const state = loadCall(scope, id)!;
    // One that has yet to run needs the deps of its own scope.
    const ours = origin.target.name === run.plan.target.name &&
      (state.status === "done" ||
        JSON.stringify(origin.scope) === JSON.stringify(run.scope));
    const decided = waitsOf(scope, state).every((wait) => wait.answer);
    return ours && decided ? [state] : [];
  });
}

/** Where the first deferred call came from that waits for nobody and has yet to run. */
export function firstIdleCall(scope: Scope): Deferral | undefined {
  return scope.journal.at("deferred").entries<Deferral>().find(
    ([id, { target }]) => {
      const state = loadCall(scope, id)!;
      return target.name === scope.run.plan.target.name &&
        state.status !== "done" &&
        waitsOf(scope, state).every((wait) => wait.answer);
    },
  )?.[1];
}

/**
 * Opens a turn that asks for the decided calls again. Providers take a result
 * only straight after its call, and history is never rewritten.
 * @returns Whether there were any.
 */
export function takeUpDecided(scope: Scope, transcript: Transcript): boolean {
  const states = decidedCalls(scope);
  if (states.length === 0) return false;
  for (const state of states) {
    scope.journal.at("deferred").delete(state.id);
    const { id } = state.call;
    state.call = { ...state.call, id: claimCallId(scope, id, new Set([id])) };
  }
  const toolCalls = states.map(({ call }) => call);
  transcript.append({ role: "assistant", content: "", toolCalls });
  openTurn(scope, states);
  return true;
}

/** Answers new calls that only repeat a deferred one, so that one request is not approved twice. */
export async function answerRepeatsOfDeferred(
  scope: Scope,
  states: CallState[],
): Promise<void> {
  const deferred = scope.journal.at("deferred").entries();
  if (deferred.length === 0) return;
  const prints = await Promise.all(
    deferred.map(([id]) => fingerprint(loadCall(scope, id)!.call)),
  );
  for (const state of states) {
    if (!prints.includes(await fingerprint(state.call))) continue;
    state.status = "done";
    state.outcome = { result: PENDING };
  }
}
