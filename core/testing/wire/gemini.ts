/**
 * Gemini's generateContent, from the provider's side.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ContentPart } from "../../protocol/message.ts";
import { type Conversation, textOf } from "./conversation.ts";
import { data, type Draft, parseArguments, sign, type Wire } from "./wire.ts";

interface Part {
  text?: string;
  thought?: boolean;
  thoughtSignature?: string;
  inlineData?: { mimeType: string; data: string };
  fileData?: { mimeType?: string; fileUri: string };
  functionCall?: { id?: string; name: string; args?: JsonObject };
  functionResponse?: { id?: string; name: string; response: JsonObject };
}

interface Body {
  systemInstruction?: { parts: Part[] };
  contents: { role?: string; parts: Part[] }[];
  tools?: { functionDeclarations?: { name: string }[] }[];
}

const FINISH = {
  "stop": "STOP",
  "length": "MAX_TOKENS",
  "tool-calls": "STOP",
  "content-filter": "SAFETY",
  "refusal": "SAFETY",
  "other": "OTHER",
};

const STATUSES: Record<number, string | undefined> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

function readPart({ text, inlineData, fileData }: Part): ContentPart {
  const media = inlineData ?? fileData;
  if (!media) return { type: "text", text: text! };
  return {
    type: media.mimeType?.startsWith("image/") ? "image" : "file",
    ...inlineData ? { data: inlineData.data } : { url: fileData!.fileUri },
    mediaType: media.mimeType,
  };
}

function readUser(parts: Part[], into: Conversation): void {
  const calls = into.messages.at(-1)?.toolCalls ?? [];
  const results = parts.flatMap((part) => part.functionResponse ?? []);
  if (!results.length) return into.add("user", parts.map(readPart));
  into.require(
    parts.length === calls.length && results.length === calls.length,
    `${calls.length} function calls must be answered by as many parts, in one turn`,
  );
  results.forEach(({ id, name, response }, i) => {
    const failed = "error" in response;
    const value = failed
      ? response.error
      : "output" in response
      ? response.output ?? ""
      : response;
    const text = typeof value === "string" ? value : JSON.stringify(value);
    into.result(id ?? calls[i]?.id ?? name, text, failed);
  });
}

function callParts({ calls }: Draft): Part[] {
  return calls.map(({ id, name, arguments: text }, i) => ({
    functionCall: {
      id,
      name,
      args: parseArguments(text) ?? text as unknown as JsonObject,
    },
    thoughtSignature: i ? undefined : sign("call"),
  }));
}

const thoughts = ({ reasoning: text }: Draft): Part[] =>
  text ? [{ text, thought: true }] : [];

/** With no call to carry it, the signature of any thinking comes on the last text. */
const lastText = ({ reasoning, calls }: Draft, text: string): Part => ({
  text,
  thoughtSignature: reasoning && !calls.length ? sign("text") : undefined,
});

function reply(draft: Draft, parts: Part[], last?: true): JsonObject {
  const used = last && draft.report();
  return {
    candidates: [{
      content: { role: "model", parts },
      finishReason: last && FINISH[draft.finishReason],
      index: 0,
    }],
    usageMetadata: used && {
      promptTokenCount: used.inputTokens,
      candidatesTokenCount: used.outputTokens - (used.reasoningTokens ?? 0),
      thoughtsTokenCount: used.reasoningTokens,
      cachedContentTokenCount: used.cachedInputTokens,
      totalTokenCount: used.totalTokens,
    },
    modelVersion: draft.model,
    responseId: `response-${draft.serial}`,
  };
}

/** The format of `:generateContent` and `:streamGenerateContent`. */
export const gemini: Wire = {
  read(body, into, model) {
    const { systemInstruction, contents, tools = [] } = body as unknown as Body;
    into.system = textOf(systemInstruction?.parts) || undefined;
    into.tools = tools.flatMap((tool) => tool.functionDeclarations ?? [])
      .map((tool) => tool.name);
    let unsigned = false;
    contents.forEach(({ role = "user", parts }, i) => {
      into.require(parts.length, `contents[${i}].parts must not be empty`);
      if (role === "user") {
        unsigned &&= parts.some((part) => part.functionResponse);
        return readUser(parts, into);
      }
      into.require(role === "model", `"${role}" is not a role`);
      const message = into.assistant(true);
      parts.forEach(({ text = "", functionCall: call, ...part }, j) => {
        const signature = part.thoughtSignature;
        if (signature) into.verify(call ? "call" : "text", signature);
        if (part.thought) into.reason(text);
        else message.content += text;
        if (!call) return;
        unsigned ||= !signature && !message.toolCalls;
        into.require(
          i && contents[i - 1].role !== "model",
          "a function call turn must come directly after a user turn",
        );
        into.call(call.id ?? `ck_${i}_${j}`, call.name, call.args ?? {}, /./);
      });
    });
    into.require(
      !unsigned || /gemini-[12]\b/.test(model),
      "a function call of the current turn has no thoughtSignature",
    );
    into.require(
      contents.length && contents.at(-1)!.role !== "model",
      "the conversation must end with a user turn",
    );
  },

  stream(draft) {
    const chunk = (parts: Part[]) =>
      parts.length ? data(reply(draft, parts)) : "";
    return {
      start: () => chunk(thoughts(draft)),
      text: (text) => chunk([{ text }]),
      calls: () => chunk(callParts(draft)),
      end: () => data(reply(draft, [lastText(draft, "")], true)),
    };
  },

  whole: (draft) =>
    reply(draft, [
      ...thoughts(draft),
      ...draft.text ? [lastText(draft, draft.text)] : [],
      ...callParts(draft),
    ], true),

  error: ({ status, message, code, retryAfterMs }) => ({
    error: {
      code: status,
      message,
      status: code ?? STATUSES[status] ??
        (status < 500 ? "INVALID_ARGUMENT" : "INTERNAL"),
      details: retryAfterMs === undefined ? undefined : [{
        "@type": "type.googleapis.com/google.rpc.RetryInfo",
        retryDelay: `${retryAfterMs / 1000}s`,
      }],
    },
  }),
};
