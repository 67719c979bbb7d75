/**
 * The journal's record of one tool call, from the model's asking to its result.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { randomUUID } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { MediaPart, ToolCall, ToolResult } from "../protocol/message.ts";
import type { Journal } from "../runs/journal.ts";
import type { Run, Scope } from "../runs/run.ts";
import type { Verdict, Wait, Waits } from "../runs/waits.ts";

/** Where calls are recorded. A {@link Scope} is one; so is a thread with no run. */
export interface Ledger {
  /** The agent's branch of the journal. */
  readonly journal: Journal;
  /** Leads to the waits and the journal of the whole record. */
  readonly run: { readonly waits: Waits; readonly journal: Journal };
}

/** One call. */
export interface CallState {
  /** The id that it was asked and decided under. */
  id: string;
  /** The call as the transcript has it. */
  call: ToolCall;
  /** The name of the agent that made it. */
  agent?: string;
  /** `cleared` may start; `asked` stopped at a question and starts over. */
  status: "new" | "cleared" | "started" | "asked" | "done";
  /** Names the effect. A repeat of a call with an unknown outcome takes that call's. */
  idempotencyKey: string;
  /** An earlier call with these arguments may have taken effect. */
  repeats?: true;
  /** The tool has been entered. */
  ran?: true;
  /** It has `sideEffects`, or needed approval. */
  effect?: true;
  /** The validated arguments that were shown for approval. */
  shown?: JsonObject;
  /** Only an approver could approve it. */
  needsApprover?: true;
  /** The decision on it. */
  verdict?: Verdict;
  /** Set when it is done. */
  outcome?: Pick<ToolResult, "result" | "error">;
  /** What the tool attached to its result. */
  media?: MediaPart[];
  /** It is done, but nobody knows whether it took effect. */
  unknown?: true;
}

/** What the model reads for a call that may or may not have happened. */
export function outcomeUnknown(why: string): string {
  return `Outcome unknown: the tool started but ${why}. It may have taken effect, so check before trying again.`;
}

/** Starts the record of a call. */
export function newCall(call: ToolCall, agent?: string): CallState {
  const idempotencyKey = randomUUID();
  return { id: call.id, call, agent, status: "new", idempotencyKey };
}

/** Reads a call's record. */
export function loadCall(
  { journal }: Ledger,
  id: string,
): CallState | undefined {
  return journal.at("call").get<CallState>(id);
}

/** Changes a call's record. */
export function saveCall(
  { journal }: Ledger,
  state: CallState,
  change?: Partial<CallState>,
): void {
  journal.at("call").set(state.id, Object.assign(state, change));
}

/** The branch for what a tool journals itself. A repeat of the call finds it again. */
export function workOf({ journal }: Ledger, state: CallState): Journal {
  return journal.at("work").at(state.idempotencyKey);
}

/** The waits of a call, and of anything inside it. */
export function waitsOf(scope: Ledger, state: CallState): Wait[] {
  return scope.run.waits.within(workOf(scope, state));
}

/** The same for two calls of one tool with the same arguments. */
export function fingerprint(
  { name, arguments: args }: ToolCall,
): Promise<string> {
  return digest([name, args]);
}

/** By fingerprint, the keys of calls that the model cannot know to have happened. */
export function repeatsOf({ run }: Ledger): Journal {
  return run.journal.at("repeat");
}

/** By fingerprint, the keys of the effects that agents inside a call have started. */
export function innerEffectsOf(ledger: Ledger, state: CallState): Journal {
  return workOf(ledger, state).at("effect");
}

const claimed = new WeakMap<Run, Set<string>>();

/**
 * Gives `id`, or a new id if the provider has used it before. Decisions are
 * matched by id, so an old one must never fit a new call.
 */
export function claimCallId(
  scope: Scope,
  id: string,
  inTranscript?: ReadonlySet<string>,
): string {
  const { run } = scope;
  const ids = claimed.get(run) ?? new Set();
  const taken = ids.has(id) || inTranscript?.has(id) || run.waits.knows(id) ||
    run.waits.knows(`${id}#0`) || loadCall(scope, id);
  if (taken || id.length > 128) {
    id = `call_${randomUUID().replaceAll("-", "")}`;
  }
  claimed.set(run, ids.add(id));
  return id;
}
