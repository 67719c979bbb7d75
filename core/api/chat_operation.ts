/**
 * An agent behind the client's native contract, so that `runChat` can talk to it.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import type { AgentAnswer } from "../agents/answer.ts";
import type { FinishReason, StreamChunk } from "../protocol/chunk.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Message, ReasoningBlock } from "../protocol/message.ts";
import type { RunEvent } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import { readHistory } from "../providers/history.ts";
import { findAgent } from "./agent_operations.ts";
import { runOptionsOf } from "./caller.ts";
import type { Refusal } from "./errors.ts";
import { afterRefusals } from "./opening.ts";
import type { Frames, Operation, StreamEncoder } from "./operation.ts";
import { checkContext, checkRole } from "./policy.ts";
import {
  ANY,
  BOOLEAN,
  CONTENT,
  listOf,
  MEDIA,
  NUMBER,
  OBJECT,
  object,
  oneOf,
  STRING,
  TOOL_CALL,
  USAGE,
} from "./schemas.ts";
import { invalid } from "./validate.ts";
import { pick, usageOf } from "./wire.ts";

/** A message as the client's native format writes it. */
export interface ChatRouteMessage extends Pick<Message, "role" | "content"> {
  /** On an assistant message: the functions that it asked for. */
  tool_calls?: Message["toolCalls"];
  /** On a tool message: their results. */
  tool_results?: {
    tool_call_id: string;
    tool_name: string;
    result?: unknown;
    is_error?: boolean;
  }[];
}

/** The body of `POST /agents/:name/chat`. The agent's own model and sampling settings apply. */
export interface ChatRouteRequest {
  /** The whole conversation. */
  messages: ChatRouteMessage[];
  /** `false` answers with one JSON body. */
  stream?: boolean;
  /** More instructions, if the server admits the `system` role. */
  system?: string;
  /** Data for the model, under the keys that the server accepts. */
  context?: JsonObject;
  /** Must be empty: the agent has its own. */
  tools?: unknown[];
  /** Must be 1. */
  n?: number;
}

/** The answer of `POST /agents/:name/chat`, when it is not streamed. */
export interface ChatRouteResponse {
  /** The agent's answer. It never has tool calls, since the server has run them. */
  message: { role: "assistant"; content: string; reasoning?: ReasoningBlock[] };
  /** Pictures and sound that the model made. */
  media?: AgentAnswer["media"];
  /** Why it ended. */
  finishReason: FinishReason;
  /** Tokens of the whole run. */
  usage: Usage;
}

/** Leaves out `reasoning` and `replay`: a client's own would reach the provider unchecked. */
function toMessage(sent: ChatRouteMessage): Message {
  return {
    role: sent.role,
    content: sent.content,
    toolCalls: sent.tool_calls?.map((call) =>
      pick(call, ["id", "name", "arguments"])
    ),
    toolResults: sent.tool_results?.map(({ result, ...sent }) => ({
      toolCallId: sent.tool_call_id,
      toolName: sent.tool_name,
      ...sent.is_error
        ? {
          error: typeof result === "string"
            ? result
            : JSON.stringify(result ?? null),
        }
        : { result },
    })),
  };
}

/**
 * Refuses a history that no provider takes, such as a call with no result. The
 * model call would too, but with the stream open. Attachments are the run's to check.
 */
function checkHistory(history: readonly Message[]): void {
  const messages = history.map((message) =>
    message.role === "user" || message.role === "tool"
      ? { ...message, content: "" }
      : message
  );
  readHistory({ messages }, "openai-chat", {});
}

/** Why an answer ended, in a model's terms. */
export function finishReasonOf(
  answer: Pick<AgentAnswer, "blocked" | "truncated" | "iterationLimitReached">,
): FinishReason {
  if (answer.blocked) {
    return answer.blocked === "refusal" ? "refusal" : "content-filter";
  }
  if (answer.truncated) return "length";
  return answer.iterationLimitReached ? "other" : "stop";
}

class ChunkEncoder implements StreamEncoder<ChatRouteResponse> {
  readonly #frames: Frames;
  #spoke = false;

  constructor(frames: Frames) {
    this.#frames = frames;
  }

  event(event: RunEvent): void {
    switch (event.type) {
      case "text-delta":
        this.#spoke = true;
        return this.#frames.add(
          '{"type":"text-delta","textDelta":' +
            JSON.stringify(event.textDelta) + "}",
        );
      case "reasoning-delta":
        return this.#send(event);
      // As a `tool-call` chunk, it would ask the client to run the tool again.
      case "tool-call":
        return this.#send({
          type: "metadata",
          metadata: { toolCall: event.toolCall },
        });
      case "tool-result":
        return this.#send({
          type: "metadata",
          metadata: { toolResult: event.toolResult },
        });
    }
  }

  finish({ message, media, finishReason, usage }: ChatRouteResponse): void {
    if (!this.#spoke && message.content) {
      this.#send({ type: "text-delta", textDelta: message.content });
    }
    media?.forEach((part) => this.#send({ type: "media", media: part }));
    this.#send({ type: "finish", finishReason, usage });
  }

  fail({ message, code, headers }: Refusal): void {
    // The headers have gone, so the frame carries their advice.
    const retryable = headers["x-should-retry"] ? false : undefined;
    this.#frames.add(
      JSON.stringify({ type: "error", error: message, code, retryable }),
    );
  }

  #send(chunk: StreamChunk): void {
    this.#frames.add(JSON.stringify(chunk));
  }
}

const MESSAGE = object({
  role: oneOf("system", "user", "assistant", "tool"),
  content: CONTENT,
}, {
  tool_calls: listOf(TOOL_CALL),
  tool_results: listOf(object(
    { tool_call_id: STRING, tool_name: STRING },
    { result: ANY, is_error: BOOLEAN },
  )),
});

/** `POST /agents/:name/chat`. */
export const chat: Operation<ChatRouteRequest, ChatRouteResponse, AnyAgent> = {
  name: "chat",
  summary: "Answer a conversation that the client keeps",
  group: "agents",
  method: "POST",
  path: "/agents/:name/chat",
  find: findAgent,
  input: object({ messages: { ...listOf(MESSAGE), minItems: 1 } }, {
    stream: BOOLEAN,
    system: STRING,
    context: OBJECT,
    tools: listOf(ANY),
    n: { ...NUMBER, minimum: 1, maximum: 1 },
  }),
  check(call) {
    const { api, input: { messages, system, tools } } = call;
    if (tools?.length) {
      throw invalid("tools cannot be sent: the agent runs its own.");
    }
    if (system) checkRole(api, "system", "system");
    const at = messages.findIndex(({ role }) => role === "system");
    if (at >= 0) checkRole(api, "system", `messages.${at}.role`);
    checkContext(call);
  },
  startsWork: true,
  async handle(call, agent) {
    const { system, context } = call.input;
    const messages = call.input.messages.map(toMessage);
    if (system) messages.unshift({ role: "system", content: system });
    checkHistory(messages);
    const answer = await call.api.runtime.chat(agent, {
      ...await runOptionsOf(call),
      sink: call.sink && afterRefusals(call.sink),
      servedAs: call.params.name,
      messages,
      context,
    });
    return {
      message: {
        role: "assistant",
        content: answer.output,
        ...answer.reasoning && { reasoning: [{ text: answer.reasoning }] },
      },
      ...pick(answer, ["media"]),
      finishReason: finishReasonOf(answer),
      usage: usageOf(answer.usage),
    };
  },
  answer: object({
    message: object(
      { role: oneOf("assistant"), content: STRING },
      { reasoning: listOf(object({ text: STRING })) },
    ),
    finishReason: oneOf("stop", "length", "content-filter", "refusal", "other"),
    usage: USAGE,
  }, { media: MEDIA }),
  stream: (frames, { input }) =>
    input.stream === false ? undefined : new ChunkEncoder(frames),
};
