/**
 * CogniKit's own format, from the side of a custom backend.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { Message, ToolCall } from "../../protocol/message.ts";
import {
  data,
  type Draft,
  parseArguments,
  type Wire,
  type WireError,
} from "./wire.ts";

interface Body {
  system?: string;
  messages: (Message & {
    tool_calls?: ToolCall[];
    tool_results?: {
      tool_call_id: string;
      tool_name: string;
      result?: unknown;
      is_error?: boolean;
    }[];
  })[];
  tools?: { name: string }[];
}

const validCalls = ({ calls }: Draft): JsonObject[] =>
  calls.map((call) => ({ ...call, arguments: parseArguments(call.arguments) }))
    .filter((call) => call.arguments);

function finish(draft: Draft): JsonObject {
  const invalid = draft.calls.filter((call) => !parseArguments(call.arguments))
    .map(({ arguments: rawArguments, ...call }) => ({ ...call, rawArguments }));
  return {
    finishReason: draft.finishReason,
    usage: draft.report(),
    invalidToolCalls: invalid.length ? invalid : undefined,
  };
}

const codeOf = ({ status, code }: WireError): string =>
  code ??
    (status === 429
      ? "LLM_RATE_LIMITED"
      : status < 500
      ? "LLM_BAD_REQUEST"
      : "LLM_UNAVAILABLE");

/** The format of any URL that is no provider's. It takes any history. */
export const cognikit: Wire = {
  read(body, into) {
    const { system, messages, tools = [] } = body as unknown as Body;
    into.system = system;
    into.tools = tools.map((tool) => tool.name);
    into.messages = messages.map(({ tool_calls, tool_results, ...rest }) => ({
      ...rest,
      ...tool_calls && { toolCalls: tool_calls },
      ...tool_results && {
        toolResults: tool_results.map(({ result = "", ...of }) => ({
          toolCallId: of.tool_call_id,
          toolName: of.tool_name,
          [of.is_error ? "error" : "result"]: typeof result === "string"
            ? result
            : JSON.stringify(result),
        })),
      },
    }));
  },

  stream: (draft) => ({
    start: () =>
      draft.reasoning &&
      data({ type: "reasoning-delta", reasoningDelta: draft.reasoning }),
    text: (textDelta) => data({ type: "text-delta", textDelta }),
    calls: () =>
      validCalls(draft).map((toolCall) => data({ type: "tool-call", toolCall }))
        .join(""),
    end: () => data({ type: "finish", ...finish(draft) }),
  }),

  whole: (draft) => ({
    message: {
      content: draft.text,
      toolCalls: validCalls(draft),
      reasoning: draft.reasoning ? [{ text: draft.reasoning }] : undefined,
    },
    ...finish(draft),
  }),

  error: (error) => ({
    error: { message: error.message, code: codeOf(error) },
  }),
  errorEvent: (error) =>
    data({ type: "error", error: error.message, code: codeOf(error) }),
};
