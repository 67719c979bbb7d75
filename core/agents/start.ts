/**
 * The ways to set an agent going: on a thread, from a pause, or on a history
 * that the caller keeps.
 * @module
 */

import { type ErrorCode, failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import { asJson, isObject } from "../protocol/json.ts";
import type { Message, ToolCall, ToolResult } from "../protocol/message.ts";
import { PartialJson } from "../protocol/partial_json.ts";
import type { MultitaskStrategy, RunSink } from "../protocol/run.ts";
import type { WhenBusy } from "../runs/acquire.ts";
import type { RunOptions } from "../runs/options.ts";
import type { RunPlan } from "../runs/run.ts";
import type { AnyAgent } from "./agent.ts";
import type { AgentResult } from "./answer.ts";
import type { SignedAnswers } from "./answers.ts";
import { checkInput } from "./attachments.ts";
import type { AgentHost } from "./host.ts";
import type { Input } from "./messages.ts";
import { runNestedAgent } from "./nested.ts";
import type { Briefing } from "./prompt.ts";
import { Session } from "./session.ts";

/** Options of any leg of an agent's run. Callbacks are a shorthand for `sink`. */
export interface AgentOptions<Deps = unknown> extends RunOptions<Deps> {
  /** The name that the agent is served under, if not its own. A pause resumes only under the same. */
  servedAs?: string;
  /** Takes each piece of the answer. */
  onToken?: (text: string) => void;
  /** Takes a JSON answer as it grows: one object, changed in place and not yet validated. */
  onPartialObject?: (value: unknown) => void;
  /** Takes each piece of the reasoning. */
  onReasoning?: (text: string) => void;
  /** Takes each call that the model makes. */
  onToolCall?: (call: ToolCall) => void;
  /** Takes each result. */
  onToolResult?: (result: ToolResult) => void;
}

/** Options of a new run. */
export interface AgentRunOptions<Deps = unknown>
  extends AgentOptions<Deps>, Briefing {
  /** What the user says. Only a run with `fromMessageId` may leave it out. */
  input?: Input;
  /** The conversation to go on with. By default a new one. */
  threadId?: string;
  /** Hides this message and those after it first. A user's is kept if there is no `input`. */
  fromMessageId?: string;
  /** With `input`, keeps the messages from `fromMessageId` on in the thread, though the model no longer sees them. */
  branch?: boolean;
  /** What to do if the thread has a run going. By default the runtime's. */
  multitaskStrategy?: MultitaskStrategy;
}

/** Options of a resume. */
export type AgentResumeOptions<Deps = unknown> =
  & AgentOptions<Deps>
  & Omit<SignedAnswers, "decider" | "again">;

/** Options of a run that keeps no thread. */
export interface AgentChatOptions<Deps = unknown>
  extends AgentOptions<Deps>, Briefing {
  /** The conversation so far. No call in it is run. */
  messages: readonly Message[];
}

/** What each strategy does to a busy thread's run. */
export const WHEN_BUSY: Readonly<Record<MultitaskStrategy, WhenBusy>> = {
  enqueue: "enqueue",
  reject: "reject",
  interrupt: "interrupt",
  rollback: "interrupt",
};

/** Refuses a `multitaskStrategy` that does not exist. */
export function checkStrategy(strategy: string, code: ErrorCode): void {
  if (Object.hasOwn(WHEN_BUSY, strategy)) return;
  throw failure(
    code,
    `multitaskStrategy must be one of ${Object.keys(WHEN_BUSY).join(", ")}.`,
  );
}

/** Runs an agent on a thread. */
export async function runAgent(
  host: AgentHost,
  agent: AnyAgent,
  options: AgentRunOptions,
): Promise<AgentResult> {
  const { input, fromMessageId, threadId = generateId("thread") } = options;
  const strategy = options.multitaskStrategy ?? host.multitaskStrategy;
  checkStrategy(strategy, "INVALID_INPUT");
  if (input !== undefined || fromMessageId === undefined) checkInput(input);
  const briefing = briefingOf(options);
  const opening = {
    input,
    fromMessageId,
    branch: options.branch && input !== undefined,
    briefing,
    rollback: strategy === "rollback",
  };
  return await host.runner.run(
    threadPlan(agent, options, threadId, "create", WHEN_BUSY[strategy]),
    runOptions(agent, options),
    (run) => new Session(host, run, agent).start(opening),
  );
}

/** Resumes an agent's paused run. */
export function resumeAgent(
  host: AgentHost,
  agent: AnyAgent,
  threadId: string,
  options: AgentOptions & SignedAnswers,
): Promise<AgentResult> {
  // Whatever the strategy, a second click must wait for the first and not stop it.
  return host.runner.run(
    threadPlan(agent, options, threadId ?? "", "existing", "enqueue"),
    runOptions(agent, options),
    (run) => new Session(host, run, agent).resume(options),
  );
}

/** Runs an agent on the caller's own history. Whatever would pause it is declined. */
export async function chatWithAgent(
  host: AgentHost,
  agent: AnyAgent,
  options: AgentChatOptions,
): Promise<Omit<AgentResult, "threadId">> {
  const { messages: history, request, servedAs: name = agent.name } = options;
  if (!Array.isArray(history) || history.length === 0) {
    throw failure(
      "INVALID_INPUT",
      "messages must be a list that is not empty.",
    );
  }
  const task = { ...briefingOf(options), history };
  const plan: RunPlan = {
    target: { type: "agent", name },
    key: { kind: "request", id: `chat_${request?.id ?? generateId()}` },
    record: request ? "create" : "on-pause",
    whenBusy: "enqueue",
    unattended: true,
  };
  return await host.runner.run(
    plan,
    runOptions(agent, options),
    async (run) => {
      if (request) run.restore();
      await run.loadDeps();
      const scope = { ...run, journal: run.journal.at("agent") };
      return {
        ...await runNestedAgent(host, scope, agent, task),
        status: "completed",
        usage: { ...run.spent.usage },
        runId: run.id,
        traceId: run.traceId ?? run.id,
        agentId: agent.id,
        duration: run.elapsed,
        messages: [],
      };
    },
  );
}

function threadPlan(
  agent: AnyAgent,
  { servedAs: name = agent.name }: AgentOptions,
  threadId: string,
  record: RunPlan["record"],
  whenBusy: WhenBusy,
): RunPlan {
  const key = { kind: "thread", id: threadId } as const;
  return { target: { type: "agent", name }, key, record, whenBusy, threadId };
}

function briefingOf(
  { context, reasoning, parallelToolCalls }: Briefing,
): Briefing {
  if (context !== undefined && !isObject(context)) {
    throw failure("INVALID_INPUT", "context must be an object.");
  }
  return { context: context && asJson(context), reasoning, parallelToolCalls };
}

function runOptions(agent: AnyAgent, options: AgentOptions): RunOptions {
  const timeout = options.timeout ?? agent.config.timeout;
  return { ...options, timeout, sink: sinkOf(options) };
}

function sinkOf(options: AgentOptions): RunSink | undefined {
  const {
    sink,
    onToken,
    onReasoning,
    onToolCall,
    onToolResult,
    onPartialObject,
  } = options;
  if (
    !(onToken ?? onReasoning ?? onToolCall ?? onToolResult ?? onPartialObject)
  ) return sink;
  let json: PartialJson | undefined;
  return {
    event(event) {
      sink?.event(event);
      switch (event.type) {
        case "step-start":
          return json = onPartialObject && new PartialJson();
        case "text-delta":
          json?.push(event.textDelta);
          if (json?.value) onPartialObject!(json.value);
          return onToken?.(event.textDelta);
        case "reasoning-delta":
          return onReasoning?.(event.reasoningDelta);
        case "tool-call":
          return onToolCall?.(event.toolCall);
        case "tool-result":
          return onToolResult?.(event.toolResult);
      }
    },
    flush: () => sink?.flush?.(),
  };
}
