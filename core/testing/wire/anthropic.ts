/**
 * Anthropic's Messages API, from the provider's side.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ContentPart } from "../../protocol/message.ts";
import { type Conversation, textOf } from "./conversation.ts";
import {
  type Draft,
  fragments,
  named,
  parseArguments,
  sign,
  type Wire,
  type WireError,
} from "./wire.ts";

interface Block {
  type: string;
  text: string;
  thinking: string;
  signature?: string;
  id: string;
  name: string;
  input: JsonObject;
  tool_use_id: string;
  content?: string | Block[];
  is_error?: boolean;
  source?: { url?: string; data?: string; media_type?: string };
  title?: string;
}

interface Body {
  system?: string | Block[];
  messages: { role: string; content: string | Block[] }[];
  tools?: { name: string }[];
  thinking?: { type: string };
  max_tokens?: number;
}

const FINISH = {
  "stop": "end_turn",
  "length": "max_tokens",
  "tool-calls": "tool_use",
  "content-filter": "refusal",
  "refusal": "refusal",
  "other": "pause_turn",
};

const ERRORS: Record<number, string | undefined> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  529: "overloaded_error",
};

function readPart({ type, text, source, title }: Block): ContentPart {
  if (!source) return { type: "text", text };
  const { url, data, media_type: mediaType } = source;
  return {
    type: type === "image" ? type : "file",
    ...url ? { url } : { data, mediaType },
    ...title && { filename: title },
  };
}

function readUser(blocks: Block[], into: Conversation): void {
  const parts: ContentPart[] = [];
  for (const block of blocks) {
    if (block.type === "tool_result") {
      const text = textOf(block.content);
      into.require(!parts.length, "tool results must come first in a message");
      into.require(text || !block.is_error, "an error result cannot be empty");
      into.result(block.tool_use_id, text, block.is_error ?? false);
      if (Array.isArray(block.content)) {
        into.attach(block.content.map(readPart));
      }
    } else parts.push(readPart(block));
  }
  if (parts.length) into.add("user", parts);
}

function readAssistant(blocks: Block[], into: Conversation): void {
  const message = into.assistant();
  for (const block of blocks) {
    if (block.type === "text") message.content += block.text;
    else if (block.type === "tool_use") {
      into.call(block.id, block.name, block.input, /^[\w-]+$/);
    } else if (block.type === "thinking") {
      into.verify(block.thinking, block.signature);
      into.reason(block.thinking, block.signature);
    }
  }
  into.require(
    !/thinking/.test(blocks.at(-1)?.type ?? ""),
    "an assistant message cannot end with thinking",
  );
}

function usage(draft: Draft): JsonObject | undefined {
  const used = draft.report();
  if (!used) return undefined;
  const { cachedInputTokens: read, cacheWriteTokens: written } = used;
  return {
    input_tokens: used.inputTokens - (read ?? 0) - (written ?? 0),
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
    output_tokens: used.outputTokens,
    output_tokens_details: { thinking_tokens: used.reasoningTokens },
  };
}

const envelope = (draft: Draft): JsonObject => ({
  id: `msg_${draft.serial}`,
  type: "message",
  role: "assistant",
  model: draft.model,
  content: [],
  stop_reason: null,
  stop_sequence: null,
  usage: usage(draft),
});

const error = ({ status, message, code }: WireError): JsonObject => ({
  type: "error",
  error: {
    type: ERRORS[status] ??
      (status < 500 ? "invalid_request_error" : "api_error"),
    message,
    details: code && { error_code: code },
  },
});

/** The format of `/v1/messages`. */
export const anthropic: Wire = {
  read(raw, into) {
    const body = raw as unknown as Body;
    into.system = textOf(body.system) || undefined;
    into.tools = body.tools?.map((tool) => tool.name) ?? [];
    into.require(body.max_tokens, "max_tokens is required");
    // The first block of the assistant turn that tool results are continuing.
    let opening: Block | undefined, last: Block | undefined, answered = false;
    body.messages.forEach(({ role, content }, i) => {
      const blocks = typeof content === "string"
        ? [{ type: "text", text: content } as Block]
        : content;
      into.require(
        blocks.length &&
          blocks.every((b) => b.type !== "text" || b.text.trim()),
        `messages[${i}] has empty content or an empty text block`,
      );
      into.require(
        !blocks.some((block) => /\p{Cs}/u.test(block.text ?? "")),
        `messages[${i}] is not valid JSON: it has a lone surrogate`,
      );
      last = blocks.at(-1);
      if (role === "assistant") {
        opening ??= blocks[0];
        answered = false;
        return readAssistant(blocks, into);
      }
      into.require(role === "user", `"${role}" is not a role`);
      answered ||= blocks[0]?.type === "tool_result";
      if (!answered) opening = undefined;
      readUser(blocks, into);
    });
    into.require(
      body.messages.at(-1)?.role === "user" || /_tool_/.test(last?.type ?? ""),
      "the conversation must end with a user message",
    );
    into.require(
      body.thinking?.type !== "enabled" || !opening ||
        /thinking/.test(opening.type),
      "with thinking enabled, the last assistant turn must start with thinking",
    );
  },

  stream(draft) {
    let index = -1, texting = false;
    const open = (content_block: JsonObject) =>
      named("content_block_start", { index: ++index, content_block });
    const add = (delta: JsonObject) =>
      named("content_block_delta", { index, delta });
    const close = () => named("content_block_stop", { index });
    return {
      start() {
        const { reasoning: thinking } = draft;
        return named("message_start", { message: envelope(draft) }) +
          (thinking &&
            open({ type: "thinking", thinking: "", signature: "" }) +
              add({ type: "thinking_delta", thinking }) +
              add({ type: "signature_delta", signature: sign(thinking) }) +
              close());
      },
      text(text) {
        const opening = texting ? "" : open({ type: "text", text: "" });
        texting = true;
        return opening + add({ type: "text_delta", text });
      },
      calls: () =>
        (texting ? close() : "") +
        draft.calls.map(({ id, name, arguments: text }) =>
          open({ type: "tool_use", id, name, input: {} }) +
          fragments(text).map((partial_json) =>
            add({ type: "input_json_delta", partial_json })
          ).join("") + close()
        ).join(""),
      end: () =>
        named("message_delta", {
          delta: {
            stop_reason: FINISH[draft.finishReason],
            stop_sequence: null,
          },
          usage: usage(draft),
        }) + named("message_stop"),
    };
  },

  whole(draft) {
    const { reasoning: thinking, text } = draft;
    return {
      ...envelope(draft),
      content: [
        thinking && { type: "thinking", thinking, signature: sign(thinking) },
        text && { type: "text", text },
        ...draft.calls.map(({ id, name, arguments: json }) => ({
          type: "tool_use",
          id,
          name,
          input: parseArguments(json) ?? json,
        })),
      ].filter(Boolean),
      stop_reason: FINISH[draft.finishReason],
    };
  },

  error,
  errorEvent: (failed) => named("error", error(failed)),
  ping: named("ping"),
};
