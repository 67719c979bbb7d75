/**
 * An agent or a tool as one part of a larger run, with all its state in its
 * own branch of that run's journal.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { asJson, type JsonObject } from "../protocol/json.ts";
import type { Message } from "../protocol/message.ts";
import type { Journal } from "../runs/journal.ts";
import type { Scope } from "../runs/run.ts";
import { traced } from "../runs/tracer.ts";
import type { AnyAgent } from "./agent.ts";
import type { AgentAnswer } from "./answer.ts";
import { admitInput } from "./attachments.ts";
import { claimCallId, newCall, saveCall } from "./call_state.ts";
import { execute, UNUSABLE } from "./execute.ts";
import { clear } from "./gate.ts";
import type { AgentHost } from "./host.ts";
import { userMessage } from "./input_guard.ts";
import { Loop } from "./loop.ts";
import {
  type Input,
  type NewMessage,
  type StoredMessage,
  toStored,
  type Transcript,
} from "./messages.ts";
import type { Briefing } from "./prompt.ts";
import type { Extras } from "./setup.ts";
import type { AnyTool } from "./tool.ts";
import type { AgentRunner } from "./tool_context.ts";
import { loadTurn, openTurn } from "./turn.ts";
import { halfWindowStart } from "./window.ts";

/** What a nested agent is given. */
export interface NestedTask extends Briefing, Extras {
  /** What it is asked. Without it, `history` ends with the question. */
  input?: Input;
  /** What was said before. It is not stored, so give it again on each try. */
  history?: readonly Message[];
}

/** A transcript whose own messages are kept in a journal. */
class JournalTranscript implements Transcript {
  messages: StoredMessage[];
  start: number;
  readonly #kept: Journal;
  #count = 0;

  constructor(journal: Journal, past: StoredMessage[]) {
    this.#kept = journal.at("message");
    this.messages = past;
    this.start = past.length;
    for (let next; (next = this.#kept.get<StoredMessage>(`${this.#count}`));) {
      this.#add(next);
    }
  }

  get isNew(): boolean {
    return this.#count === 0;
  }

  append(message: NewMessage): void {
    const stored = toStored(message);
    this.#kept.set(`${this.#count}`, stored);
    this.#add(stored);
  }

  shrink(): boolean {
    const drop = halfWindowStart(this.messages.slice(0, this.start - 1));
    if (this.messages[drop]?.role === "tool") return false;
    this.messages = this.messages.slice(drop);
    this.start -= drop;
    return drop > 0;
  }

  #add(message: StoredMessage): void {
    this.#count++;
    this.messages.push(message);
    if (message.role === "user") this.start = this.messages.length;
  }
}

/** The {@link AgentRunner} of a host. */
export function agentRunner(host: AgentHost): AgentRunner {
  return (scope, agent, input) => runNestedAgent(host, scope, agent, { input });
}

/**
 * Runs an agent in `scope`. Called again on the same branch it goes on from
 * there, and once it has finished it gives the same answer at no cost.
 * @throws {Paused} When one of its calls waits for an answer.
 */
export async function runNestedAgent(
  host: AgentHost,
  scope: Scope,
  agent: AnyAgent,
  { input, history = [], ...task }: NestedTask,
): Promise<AgentAnswer> {
  const { journal } = scope;
  const finished = journal.get<AgentAnswer>("answer");
  if (finished) return asJson(finished);
  const loop = new Loop(host, scope, agent, {
    ...task,
    runAgent: agentRunner(host),
  });
  const setup = await loop.setup();
  const past: StoredMessage[] = [];
  for (const { role, content, toolCalls, toolResults } of history) {
    // With no input of its own, the history is the caller's and has met no guard.
    const guarded = role === "user" && input === undefined;
    const message = guarded
      ? userMessage(agent, await admitInput(host, scope, setup, content))
      : { role, content, toolCalls, toolResults };
    past.push(toStored(message));
  }
  const transcript = new JournalTranscript(journal, past);
  if (input !== undefined && transcript.isNew) {
    const content = await admitInput(host, scope, setup, input);
    transcript.append(userMessage(agent, content));
  }
  const answer = await traced(
    scope.run,
    () => ({ type: "agent", name: agent.name }),
    () => loop.run(transcript),
  );
  journal.clear();
  journal.set("answer", asJson(answer));
  return answer;
}

/**
 * Runs a tool in `scope`, through the same gate as a model's call. Called again
 * on the same branch, it repeats the tool only if that failed or is idempotent.
 * @throws {Paused} When it waits for an answer.
 */
export async function runNestedTool(
  host: AgentHost,
  scope: Scope,
  given: AnyTool,
  args: JsonObject,
): Promise<unknown> {
  // The result goes to code, which a cut one would mislead.
  const tool = { ...given, maxResultLength: given.maxResultLength ?? Infinity };
  const { name } = tool;
  const state = loadTurn(scope)?.[0] ??
    newCall({ id: claimCallId(scope, name), name, arguments: asJson(args) });
  openTurn(scope, [state]);
  const cleared = await clear(scope, state, tool);
  if (cleared) await execute(scope, cleared, undefined, agentRunner(host));
  const { result, error } = state.outcome!;
  if (error === undefined) {
    const { media } = state;
    return asJson(media ? { result, media } : result);
  }

  const { unknown, ran, verdict } = state;
  if (!ran) scope.journal.clear();
  else if (unknown ? tool.idempotent : error !== UNUSABLE) {
    const again = { outcome: undefined, unknown: undefined };
    saveCall(scope, state, { status: "cleared", ...again });
  }
  const code = unknown
    ? tool.idempotent ? "TOOL_TIMEOUT" : "OUTCOME_UNKNOWN"
    : ran || verdict
    ? "TOOL_EXECUTION_FAILED"
    : "TOOL_INVALID_ARGS";
  throw failure(code, `Tool "${name}": ${error}`);
}
