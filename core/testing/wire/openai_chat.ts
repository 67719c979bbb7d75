/**
 * OpenAI Chat Completions, from the provider's side.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ContentPart } from "../../protocol/message.ts";
import { mediaPart, textOf } from "./conversation.ts";
import {
  data,
  type Draft,
  fragments,
  type Wire,
  type WireError,
} from "./wire.ts";

interface Part {
  text?: string;
  image_url?: { url: string };
  file?: { file_data: string; filename?: string };
  input_audio?: { data: string; format: string };
}

interface Body {
  messages: {
    role: string;
    content?: string | Part[] | null;
    reasoning_content?: string;
    tool_call_id: string;
    tool_calls?: {
      id: string;
      function: { name: string; arguments: string };
    }[];
  }[];
  tools?: { function: { name: string } }[];
  stream_options?: { include_usage?: boolean };
}

const FINISH = {
  "stop": "stop",
  "length": "length",
  "tool-calls": "tool_calls",
  "content-filter": "content_filter",
  "refusal": "stop",
  "other": "other",
};

function readPart(part: Part): ContentPart {
  const { image_url: image, file, input_audio: audio } = part;
  if (image) return mediaPart("image", image.url);
  if (file) return mediaPart("file", file.file_data, file.filename);
  return audio
    ? { type: "file", data: audio.data, mediaType: `audio/${audio.format}` }
    : { type: "text", text: part.text! };
}

function usage(draft: Draft): JsonObject | undefined {
  const used = draft.report();
  return used && {
    prompt_tokens: used.inputTokens,
    completion_tokens: used.outputTokens,
    total_tokens: used.totalTokens,
    prompt_tokens_details: {
      cached_tokens: used.cachedInputTokens,
      cache_write_tokens: used.cacheWriteTokens,
    },
    completion_tokens_details: { reasoning_tokens: used.reasoningTokens },
  };
}

const envelope = ({ serial, model }: Draft, object: string): JsonObject => ({
  id: `chatcmpl-${serial}`,
  object,
  created: 0,
  model,
});

const textField = (draft: Draft): string =>
  draft.finishReason === "refusal" ? "refusal" : "content";

/** Gives an error in the words of both of OpenAI's APIs. */
export function openAIError(
  { status, message, code }: WireError,
): { error: JsonObject } {
  const limited = status === 429;
  return {
    error: {
      message,
      type: status >= 500
        ? "server_error"
        : limited
        ? code ?? "requests"
        : "invalid_request_error",
      param: null,
      code: code ?? (limited ? "rate_limit_exceeded" : null),
    },
  };
}

/** The format of `/chat/completions`. */
export const openAIChat: Wire = {
  read(body, into) {
    const { messages, tools = [] } = body as unknown as Body;
    into.tools = tools.map((tool) => tool.function.name);
    for (const { role, content, tool_calls: calls, ...message } of messages) {
      if (role === "tool") into.result(message.tool_call_id, textOf(content));
      else if (role === "assistant") {
        into.assistant(true).content = textOf(content);
        into.require(
          calls ? calls.length : content != null,
          "an assistant message needs content or at least one tool call",
        );
        if (message.reasoning_content) into.reason(message.reasoning_content);
        for (const { id, function: called } of calls ?? []) {
          into.call(id, called.name, called.arguments, /^.{1,40}$/);
        }
      } else {
        into.require(
          /^(user|system|developer)$/.test(role),
          `"${role}" is not a role`,
        );
        into.add(
          role === "user" ? role : "system",
          typeof content === "string" ? content : content!.map(readPart),
        );
      }
    }
  },

  stream(draft) {
    const head = envelope(draft, "chat.completion.chunk");
    const chunk = (delta: JsonObject, finish_reason: string | null = null) =>
      data({ ...head, choices: [{ index: 0, delta, finish_reason }] });
    return {
      start: () =>
        chunk({ role: "assistant", content: "" }) +
        (draft.reasoning && chunk({ reasoning_content: draft.reasoning })),
      text: (delta) => chunk({ [textField(draft)]: delta }),
      calls: () =>
        draft.calls.flatMap(({ id, name, arguments: text }, index) => [
          { index, id, type: "function", function: { name, arguments: "" } },
          ...fragments(text).map((piece) => ({
            index,
            function: { arguments: piece },
          })),
        ]).map((fragment) => chunk({ tool_calls: [fragment] })).join(""),
      end() {
        const { stream_options: options } = draft.request as unknown as Body;
        const used = options?.include_usage && usage(draft);
        return chunk({}, FINISH[draft.finishReason]) +
          (used ? data({ ...head, choices: [], usage: used }) : "") +
          "data: [DONE]\n\n";
      },
    };
  },

  whole: (draft) => ({
    ...envelope(draft, "chat.completion"),
    choices: [{
      index: 0,
      message: {
        role: "assistant",
        content: null,
        [textField(draft)]: draft.text || null,
        reasoning_content: draft.reasoning || undefined,
        tool_calls: draft.calls.length
          ? draft.calls.map(({ id, ...called }) => ({
            id,
            type: "function",
            function: called,
          }))
          : undefined,
      },
      finish_reason: FINISH[draft.finishReason],
    }],
    usage: usage(draft),
  }),

  error: openAIError,
};
