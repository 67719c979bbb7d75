/**
 * A turn: the calls of one model reply. It is open from that reply until
 * exactly one result for each call is in the transcript.
 * @module
 */

import type { ToolResult } from "../protocol/message.ts";
import type { Journal } from "../runs/journal.ts";
import type { RunTarget, Waits } from "../runs/waits.ts";
import {
  type CallState,
  fingerprint,
  innerEffectsOf,
  type Ledger,
  loadCall,
  outcomeUnknown,
  repeatsOf,
  saveCall,
  waitsOf,
  workOf,
} from "./call_state.ts";
import type { CallRecord, Transcript } from "./messages.ts";

/** What the model reads for a call that waits for an approver. */
export const PENDING =
  "Pending: this call waits for someone else's approval and has not run. " +
  "Do not call it again; you will get its result once it is decided.";

/** Why a turn is being closed before its calls are done. */
export interface Abandonment {
  /** Completes "Declined: …" and "Not started: …". */
  why: string;
  /** The run that made the calls, for those that outlast the turn. */
  origin: Deferral;
}

/** Which runs may take up a deferred call. */
export interface Deferral {
  /** What made it. */
  target: RunTarget;
  /** With which scope. */
  scope: unknown;
}

/** Opens a turn. Append its assistant message with no `await` between. */
export function openTurn(ledger: Ledger, states: CallState[]): void {
  for (const state of states) saveCall(ledger, state);
  ledger.journal.set("turn", states.map(({ id }) => id));
}

/** The calls of the open turn, if there is one. */
export function loadTurn(ledger: Ledger): CallState[] | undefined {
  return ledger.journal.get<string[]>("turn")?.map((id) =>
    loadCall(ledger, id)!
  );
}

/** A done call's result. */
export function resultOf({ call, outcome }: CallState): ToolResult {
  return { toolCallId: call.id, toolName: call.name, ...outcome };
}

/** Writes the open turn's results to the transcript, and clears its records. */
export async function closeTurn(
  ledger: Ledger,
  transcript: Pick<Transcript, "append">,
  abandonment?: Abandonment,
): Promise<void> {
  const states = loadTurn(ledger);
  if (!states) return;
  // Digests take a moment, and what follows must reach the store as one change.
  const prints = new Map<CallState, string>();
  for (const state of states) {
    if (state.status !== "done" || state.unknown || state.repeats) {
      prints.set(state, await fingerprint(state.call));
    }
  }
  ledger.journal.delete("turn");
  // Calls that repeat one effect share its branch, so none is forgotten until all are read.
  const ended: CallState[] = [];
  for (const state of states) {
    const deferred = abandonment && outlastsTurn(ledger, state);
    if (deferred) defer(ledger, state, abandonment);
    else {
      if (state.status !== "done") abandon(ledger, state, abandonment!.why);
      ended.push(state);
    }
    const outcome = deferred ? { result: PENDING } : state.outcome;
    transcript.append({
      role: "tool",
      content: "",
      toolResults: [resultOf({ ...state, outcome })],
      ...state.media && { media: state.media },
      call: recordOf(ledger, state),
    });
  }
  for (const state of ended) forget(ledger, state, prints.get(state));
}

function recordOf(ledger: Ledger, state: CallState): CallRecord {
  const { ran, idempotencyKey, effect, verdict } = state;
  const record = { idempotencyKey: ran && idempotencyKey, effect, verdict };
  const inner = innerEffectsOf(ledger, state).entries<string>();
  return inner.length ? { ...record, effect: true, inner } : record;
}

/** Whether a call waits for an approver, or has one's decision and has not begun. */
function outlastsTurn(ledger: Ledger, state: CallState): boolean {
  if (state.status === "done" || state.status === "started") return false;
  return awaitsItsStart(state) ||
    waitsOf(ledger, state).some((wait) => wait.approval?.needsApprover) ||
    workOf(ledger, state).branches("call").some((calls) =>
      calls.entries<CallState>().some(([, inner]) => awaitsItsStart(inner))
    );
}

/** Whether an approver has approved the call with this id, at any depth, and it has not begun. */
export function isApprovedAndIdle(
  waits: Waits,
  root: Journal,
  id: string,
): boolean {
  return waits.get(id)?.answer?.verdict?.approved ??
    root.branches("call").some((calls) => {
      const state = calls.get<CallState>(id);
      return !!state && awaitsItsStart(state);
    });
}

function awaitsItsStart({ status, needsApprover }: CallState): boolean {
  return status === "cleared" && !!needsApprover;
}

function defer(
  ledger: Ledger,
  state: CallState,
  { why, origin }: Abandonment,
): void {
  // Asked again, these would pause every later message until they were answered.
  for (const wait of waitsOf(ledger, state)) {
    if (wait.answer || wait.approval?.needsApprover) continue;
    const verdict = {
      approved: false,
      reason: `${why}.`,
      decidedAt: Date.now(),
    };
    ledger.run.waits.save({
      ...wait,
      answer: wait.approval ? { verdict } : {},
    });
  }
  setWaitsAside(ledger, state);
  ledger.journal.at("deferred").set(state.id, origin);
}

/**
 * Leaves a call waiting for its approvers alone. What it still asks of the owner,
 * it asks again when a turn takes it up.
 */
export function setWaitsAside(ledger: Ledger, state: CallState): void {
  const { waits } = ledger.run;
  for (const wait of waitsOf(ledger, state)) {
    if (wait.approval?.needsApprover) waits.save({ ...wait, deferred: true });
    else if (!wait.answer) waits.remove(wait);
  }
  // A run that stopped as it paused has not shown the wait to anyone yet.
  waits.publish();
}

/** Drops a call that outlasted its turn, if there is one with this id. */
export function withdraw(ledger: Ledger, id: string): void {
  const state = loadCall(ledger, id);
  if (!state) return;
  for (const wait of waitsOf(ledger, state)) ledger.run.waits.remove(wait);
  ledger.journal.at("call").delete(id);
  ledger.journal.at("deferred").delete(id);
  if (!state.repeats) workOf(ledger, state).clear();
}

function abandon(ledger: Ledger, state: CallState, why: string): void {
  const work = workOf(ledger, state);
  const didSomething = state.status === "started" ||
    (state.status === "asked" &&
      !(work.at("once").isEmpty() && work.at("within").isEmpty()));
  if (didSomething) state.unknown = true;
  state.outcome ??= {
    error: didSomething
      ? outcomeUnknown(`did not finish: ${why}`)
      : state.status === "asked"
      ? `Not finished: its question was not answered; ${why}.`
      : state.status === "new" && state.shown
      ? `Declined: ${why}.`
      : `Not started: ${why}.`,
  };
}

/** Drops a call's record, keeping only what guards against repeating it. */
function forget(ledger: Ledger, state: CallState, print?: string): void {
  const work = workOf(ledger, state);
  for (const wait of waitsOf(ledger, state)) ledger.run.waits.remove(wait);
  ledger.journal.at("call").delete(state.id);
  if (state.outcome!.error !== undefined) {
    // The error does not tell the model what was done before it.
    for (const [inner, key] of innerEffectsOf(ledger, state).entries()) {
      repeatsOf(ledger).set(inner, key);
    }
  }
  if (state.unknown || (state.repeats && state.outcome!.error !== undefined)) {
    repeatsOf(ledger).set(print!, state.idempotencyKey);
    work.at("answer").clear();
  } else {
    if (state.repeats) repeatsOf(ledger).delete(print!);
    work.clear();
  }
}
