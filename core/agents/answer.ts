/**
 * What an agent's work comes to.
 * @module
 */

import type { FinishReason } from "../protocol/chunk.ts";
import { isTooDeep, MAX_JSON_DEPTH } from "../protocol/json.ts";
import type { ToolCall } from "../protocol/message.ts";
import type { Outcome, Pause } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import type { AnyAgent } from "./agent.ts";
import type { StoredMessage, Transcript } from "./messages.ts";

/** An agent's answer. After a pause it covers the earlier legs too. */
export interface AgentAnswer extends Omit<Outcome, "status" | keyof Pause> {
  /** The text of the model's last reply. */
  output: string;
  /** Tokens used. */
  usage: Usage;
  /** Their cost, when the runtime has a price for the model. */
  cost?: number;
  /** Every call that the model made. */
  toolCalls: ToolCall[];
  /** The model's reasoning, when it showed any. */
  reasoning?: string;
}

/** How a run of an agent ended. Only `messages` is not for clients. */
export interface AgentResult extends AgentAnswer, Outcome {
  /** The run's id. */
  runId: string;
  /** The same, under the name that the server's answers use. */
  traceId: string;
  /** The agent's id. */
  agentId: string;
  /** The thread to go on with. */
  threadId: string;
  /** Milliseconds, not counting pauses. */
  duration: number;
  /** The assistant and tool messages that the run added. */
  messages: StoredMessage[];
}

/** Sums up the messages that a run has produced so far. */
export function summarize(
  { messages, start }: Transcript,
  { usage, cost }: Pick<AgentAnswer, "usage" | "cost">,
): AgentAnswer {
  const own = messages.slice(start).filter(({ role }) => role === "assistant");
  const answer: AgentAnswer = {
    output: own.at(-1)?.content as string | undefined ?? "",
    usage: { ...usage },
    toolCalls: own.flatMap((message) => message.toolCalls ?? []),
  };
  const reasoning = own.flatMap((message) => message.reasoning ?? [])
    .map((block) => block.text).filter(Boolean).join("\n\n");
  if (reasoning) answer.reasoning = reasoning;
  const media = own.flatMap((message) => message.media ?? []);
  if (media.length) answer.media = media;
  if (cost !== undefined) answer.cost = cost;
  return answer;
}

/** Why a node or another agent must not take this for the agent's answer. */
export function faultOf(answer: AgentAnswer): string | undefined {
  if (answer.blocked) return "The model withheld its answer.";
  if (answer.truncated) return "The answer was cut at a token limit.";
  if (answer.iterationLimitReached) return "The agent used up its iterations.";
  return answer.structuredError;
}

/** Says what is unusual about how the model stopped, and reads a structured answer. */
export async function judge(
  agent: AnyAgent,
  output: string,
  ending: FinishReason | "iteration-limit",
): Promise<Partial<AgentAnswer>> {
  const flags: Partial<AgentAnswer> = {};
  if (ending === "length") flags.truncated = true;
  else if (ending === "content-filter") flags.blocked = "content_filter";
  else if (ending === "refusal") flags.blocked = "refusal";
  else if (ending === "iteration-limit") flags.iterationLimitReached = true;
  if (!agent.config.responseFormat?.type.startsWith("json")) return flags;
  if (Object.keys(flags).length) {
    return {
      ...flags,
      structuredError: "The model did not finish its answer.",
    };
  }
  let value: unknown;
  try {
    // Models with no enforced format often fence their JSON.
    value = JSON.parse(output.trim().replace(/^```(json)?|```$/gi, ""));
  } catch {
    return { structuredError: "The answer is not JSON." };
  }
  if (isTooDeep(value)) {
    return {
      structuredError: `The answer nests deeper than ${MAX_JSON_DEPTH} levels.`,
    };
  }
  const checked = await agent.outputSchema?.check(value) ?? { value };
  return checked.problem === undefined
    ? { structured: checked.value }
    : { structuredError: checked.problem };
}
