/**
 * Takes an open turn as far as it can go.
 * @module
 */

import { asJson } from "../protocol/json.ts";
import { inParallel } from "../runs/pool.ts";
import { emit, type Scope } from "../runs/run.ts";
import { Paused } from "../runs/waits.ts";
import type { CallState } from "./call_state.ts";
import { execute } from "./execute.ts";
import { clear, type Cleared } from "./gate.ts";
import type { Transcript } from "./messages.ts";
import type { Setup } from "./setup.ts";
import type { AgentRunner } from "./tool_context.ts";
import { closeTurn, resultOf } from "./turn.ts";

const MAX_PARALLEL_CALLS = 16;

/** What running calls needs from the loop. */
export interface Crew {
  /** The settings of the agent that made a call. */
  setupFor(state: CallState): Setup | Promise<Setup>;
  /** Serves `context.runAgent`. */
  runAgent: AgentRunner;
}

/** Resolves to whether `work` paused. */
export async function pauses(work: Promise<unknown>): Promise<boolean> {
  try {
    await work;
    return false;
  } catch (error) {
    if (error instanceof Paused) return true;
    throw error;
  }
}

/**
 * Runs the turn's calls and closes it. If any call waits for approval, none runs.
 * @param fresh Whether the turn was opened in this leg, so that the sink has seen none of it.
 * @throws {Paused} With the turn still open.
 */
export async function runTurn(
  scope: Scope,
  transcript: Transcript,
  states: CallState[],
  crew: Crew,
  { fresh, parallel }: { fresh: boolean; parallel: boolean },
): Promise<void> {
  const unseen = states.filter(({ status }) => fresh || status !== "done");
  for (const { call } of unseen) {
    // A copy, since a listener's change must not reach what is approved and run.
    scope.sink?.event({ type: "tool-call", toolCall: asJson(call) });
  }
  scope.sink?.flush?.()?.catch(() => {});
  const report = (state: CallState): void | Promise<void> =>
    emit(scope, { type: "tool-result", toolResult: resultOf(state) });

  const ready: [Cleared, Setup][] = [];
  let paused = false;
  for (const state of unseen) {
    const setup = await crew.setupFor(state);
    const tool = setup.tools.get(state.call.name);
    const gate = clear(scope, state, tool, setup.agent).then((cleared) =>
      cleared ? void ready.push([cleared, setup]) : report(state)
    );
    if (await pauses(gate)) paused = true;
  }
  if (paused) throw new Paused();
  if (ready.length === 0) return closeTurn(scope, transcript);

  let left = ready.length;
  const limit = parallel ? MAX_PARALLEL_CALLS : 1;
  await inParallel(ready, limit, async ([cleared, { agent }]) => {
    if (paused) return;
    if (await pauses(execute(scope, cleared, agent, crew.runAgent))) {
      paused = true;
      return;
    }
    if (--left === 0) await closeTurn(scope, transcript);
    await scope.run.flush();
    await report(cleared.state);
  });
  if (paused) throw new Paused();
}
