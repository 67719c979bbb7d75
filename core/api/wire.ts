/**
 * The bodies of the agent routes, and what of a run's result may be in them.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import type { ToolCall } from "../protocol/message.ts";
import type { Answers, MultitaskStrategy, Outcome } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import type { InputPart } from "../agents/messages.ts";

/** The body of `POST /agents/:name/run` and `/stream`. */
export interface AgentRunRequest {
  /** What the user says. Required unless `fromMessageId` is given. */
  input?: string | InputPart[];
  /** Data for the model, under the keys that the server accepts. */
  context?: JsonObject;
  /** The conversation to go on with. By default a new one. */
  threadId?: string;
  /** Goes on from this message of the thread, to edit it or to answer it again. */
  fromMessageId?: string;
  /** What to do if the thread has a run going. */
  multitaskStrategy?: MultitaskStrategy;
}

/** The body of `POST /agents/:name/resume` and `/resume/stream`. */
export interface AgentResumeRequest extends Answers {
  /** The paused thread. */
  threadId: string;
}

/** The answer to an agent's run or resume. */
export interface AgentRunResponse extends Outcome {
  /** The agent's answer, or what it said before it paused. */
  output: string;
  /** The conversation. */
  threadId: string;
  /** Tokens of the whole run. */
  usage: Usage;
  /** Every call that the model made. */
  toolCalls: ToolCall[];
  /** The model's reasoning, when its provider shows any. */
  reasoning?: string;
  /** Identifies the run in logs and traces. */
  traceId: string;
}

/** The answer to a resume by an approver who is not the run's owner. */
export interface DecisionResponse {
  /** How the run went on. */
  status: "completed" | "paused" | "failed";
}

/** Copies the named fields that are set, so that no other can reach the wire. */
export function pick<T extends object, K extends keyof T>(
  source: T,
  names: readonly K[],
): Pick<T, K> {
  const copy = {} as Pick<T, K>;
  for (const name of names) {
    if (source[name] !== undefined) copy[name] = source[name];
  }
  return copy;
}

const USAGE_FIELDS = [
  "inputTokens",
  "outputTokens",
  "totalTokens",
  "reasoningTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
] as const;

const OUTCOME_FIELDS = [
  "status",
  "pauseId",
  "pendingApprovals",
  "interrupts",
  "structured",
  "structuredError",
  "media",
  "truncated",
  "blocked",
  "iterationLimitReached",
] as const;

/** The token counts alone, with no cost or duration. */
export function usageOf(usage: Usage): Usage {
  return pick(usage, USAGE_FIELDS);
}

/** How a run ended, without its output. */
export function outcomeOf(result: Outcome): Outcome {
  return pick(result, OUTCOME_FIELDS);
}

/** The answers in a resume's body, without whatever else the client sent. */
export function answersOf(body: Answers): Answers {
  return pick(body, ["pauseId", "decisions", "defaultDecision", "responses"]);
}

/** Reduces a run's result to what its owner's client may see. */
export function toAgentRunResponse(result: AgentRunResponse): AgentRunResponse {
  return {
    output: result.output,
    threadId: result.threadId,
    usage: usageOf(result.usage),
    toolCalls: result.toolCalls.map((call) =>
      pick(call, ["id", "name", "arguments"])
    ),
    ...result.reasoning && { reasoning: result.reasoning },
    traceId: result.traceId,
    ...outcomeOf(result),
  };
}
