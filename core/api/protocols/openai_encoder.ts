/**
 * Writes an answer as a chat completion, whole or in chunks.
 * @module
 */

import { generateId } from "../../protocol/id.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { MediaPart } from "../../protocol/message.ts";
import type { RunEvent } from "../../protocol/run.ts";
import type { ChatRouteResponse } from "../chat_operation.ts";
import type { Refusal } from "../errors.ts";
import type { Frames, StreamEncoder } from "../operation.ts";
import { urlOf } from "./common.ts";

/** The answer of `POST /v1/chat/completions`, when it is not streamed. */
export interface Completion {
  /** Unique. */
  id: string;
  /** `chat.completion`. */
  object: string;
  /** Epoch seconds. */
  created: number;
  /** The name that the agent is served under. */
  model: string;
  /** Always one. */
  choices: {
    index: number;
    message: { content: string; reasoning_content?: string } & JsonObject;
    logprobs: null;
    finish_reason: string;
  }[];
  /** Tokens of the whole run. */
  usage: JsonObject;
}

const FINISH_REASONS: Record<string, string> = {
  stop: "stop",
  refusal: "content_filter",
  "content-filter": "content_filter",
};

const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  429: "rate_limit_error",
};

/** The codes that clients act on, under the names that they know. */
const ERROR_CODES: Record<string, string> = {
  NOT_FOUND: "model_not_found",
  LLM_CONTEXT_LENGTH_EXCEEDED: "context_length_exceeded",
  LLM_QUOTA_EXCEEDED: "insufficient_quota",
  LLM_RATE_LIMITED: "rate_limit_exceeded",
};

/** A failure as a body, and as the last frame of a stream. */
export function openAiError({ message, code, status }: Refusal): JsonObject {
  const type = ERROR_TYPES[status] ??
    (status < 500 ? "invalid_request_error" : "server_error");
  return {
    error: { message, type, param: null, code: ERROR_CODES[code] ?? code },
  };
}

function headOf(
  model: string,
  object: string,
): Omit<Completion, "choices" | "usage"> {
  const created = Math.floor(Date.now() / 1_000);
  return { id: generateId("chatcmpl"), object, created, model };
}

/** The API itself has no field for a picture. `images` is the one that compatible servers use. */
function mediaFields(all: MediaPart[]): JsonObject {
  const images = all.filter(({ type }) => type === "image")
    .map((part) => ({ type: "image_url", image_url: { url: urlOf(part) } }));
  const media = all.filter(({ type }) => type !== "image");
  return { ...images.length && { images }, ...media.length && { media } };
}

/** Gives the chat route's answer in this protocol's shape. */
export function toCompletion(
  model: string,
  { message, media = [], finishReason, usage }: ChatRouteResponse,
): Completion {
  return {
    ...headOf(model, "chat.completion"),
    choices: [{
      index: 0,
      message: {
        role: "assistant",
        content: message.content,
        refusal: null,
        reasoning_content: message.reasoning?.[0].text,
        ...mediaFields(media),
      },
      logprobs: null,
      // The other ways to stop are at a limit, of tokens or of steps.
      finish_reason: FINISH_REASONS[finishReason] ?? "length",
    }],
    usage: {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      total_tokens: usage.totalTokens,
      prompt_tokens_details: { cached_tokens: usage.cachedInputTokens ?? 0 },
      completion_tokens_details: {
        reasoning_tokens: usage.reasoningTokens ?? 0,
      },
    },
  };
}

/** A stream of chunks. It has no tool calls, which would ask the client to run them again. */
export class CompletionEncoder implements StreamEncoder<Completion> {
  readonly #frames: Frames;
  readonly #withUsage: boolean;
  /** All of a frame that comes before its choices. */
  readonly #prefix: string;
  #begun = false;
  #spoke = false;
  /** Keeps the words of two steps apart. */
  #gap = "";

  /** @param withUsage Whether the client asked for a last chunk with the usage. */
  constructor(frames: Frames, model: string, withUsage: boolean) {
    this.#frames = frames;
    this.#withUsage = withUsage;
    const head = JSON.stringify(headOf(model, "chat.completion.chunk"));
    this.#prefix = head.slice(0, -1) + ',"choices":';
  }

  /** Encodes an event of the run. */
  event(event: RunEvent): void {
    switch (event.type) {
      case "text-delta":
        return this.#say(event.textDelta);
      case "reasoning-delta":
        return this.#think(event.reasoningDelta);
      case "start":
        return this.#begin();
      case "step-start":
        if (this.#spoke) this.#gap = "\n\n";
    }
  }

  /** Sends an answer that was not streamed, then how it ended. */
  finish({ choices: [{ message, finish_reason }], usage }: Completion): void {
    if (!this.#begun) {
      this.#begin();
      this.#think(message.reasoning_content ?? "");
    }
    if (!this.#spoke) this.#say(message.content);
    const { images, media } = message;
    if (images || media) {
      this.#delta(JSON.stringify({ images, media }).slice(1, -1));
    }
    this.#delta("", `"${finish_reason}"`);
    if (this.#withUsage) {
      this.#frames.add(`${this.#prefix}[],"usage":${JSON.stringify(usage)}}`);
    }
    this.#frames.add("[DONE]");
  }

  /** Ends the stream with an error, and with no `[DONE]` that could pass for a success. */
  fail(refusal: Refusal): void {
    this.#frames.add(JSON.stringify(openAiError(refusal)));
  }

  #begin(): void {
    this.#begun = true;
    this.#delta('"role":"assistant","content":""');
  }

  #say(text: string): void {
    if (!text) return;
    this.#delta('"content":' + JSON.stringify(this.#gap + text));
    this.#spoke = true;
    this.#gap = "";
  }

  #think(text: string): void {
    if (text) this.#delta('"reasoning_content":' + JSON.stringify(text));
  }

  #delta(fields: string, finishReason: string = "null"): void {
    this.#frames.add(
      `${this.#prefix}[{"index":0,"delta":{${fields}},"finish_reason":${finishReason}}]}`,
    );
  }
}
