/**
 * Reads a Chat Completions history as the chat route's.
 * @module
 */

import type { InputPart } from "../../agents/messages.ts";
import { isObject, isTooDeep, type JsonObject } from "../../protocol/json.ts";
import type { ContentPart } from "../../protocol/message.ts";
import type { ChatRouteMessage } from "../chat_operation.ts";
import { listOf, object, oneOf, STRING } from "../schemas.ts";
import { invalid } from "../validate.ts";
import { byType, messageCheck, orNull } from "./common.ts";

type Part =
  | { type: "text"; text: string }
  | { type: "refusal"; refusal: string }
  | { type: "image_url"; image_url: { url: string } }
  | { type: "input_audio"; input_audio: { data: string; format: string } }
  | {
    type: "file";
    file: { file_data?: string; file_id?: string; filename?: string };
  };

/** A message as the `openai` package sends it. */
export interface OpenAiMessage {
  /** `developer` is read as `system`. */
  role: ChatRouteMessage["role"] | "developer";
  /** Text, or parts. */
  content?: string | Part[] | null;
  /** On an assistant message: its calls. */
  tool_calls?:
    | { id: string; function: { name: string; arguments: string } }[]
    | null;
  /** On a tool message: the call that it answers. */
  tool_call_id?: string;
}

const VARIANTS = {
  text: object({ text: STRING }),
  refusal: object({ refusal: STRING }),
  image_url: object({ image_url: object({ url: STRING }) }),
  input_audio: object({
    input_audio: object({ data: STRING, format: STRING }),
  }),
  file: object({
    file: object({}, { file_data: STRING, file_id: STRING, filename: STRING }),
  }),
};
const PART = byType(
  object({ type: oneOf(...Object.keys(VARIANTS)) }),
  VARIANTS,
);
const checkMessage = messageCheck(object({}, {
  content: { anyOf: [STRING, listOf(PART), { type: "null" }] },
  tool_calls: orNull(listOf(object({
    id: STRING,
    function: object({ name: STRING, arguments: STRING }),
  }))),
}));

function isText(content: unknown): boolean {
  return typeof content === "string" ||
    Array.isArray(content) &&
      content.every((part) =>
        part?.type === "text" && typeof part.text === "string"
      );
}

function toPart(part: Part): InputPart {
  switch (part.type) {
    case "text":
      return { type: "text", text: part.text };
    case "refusal":
      return { type: "text", text: part.refusal };
    case "image_url":
      return { type: "image", url: part.image_url.url };
    case "input_audio": {
      const { data, format } = part.input_audio;
      const mediaType = `audio/${format === "mp3" ? "mpeg" : format}`;
      return { type: "file", data, mediaType };
    }
    case "file": {
      const { file_data: data, file_id: fileId, filename } = part.file;
      if (fileId) return { type: "file", fileId, filename };
      // That API takes only PDFs, so bare base64 is one.
      const mediaType = /^data:/i.test(data ?? "")
        ? undefined
        : "application/pdf";
      return { type: "file", data, mediaType, filename };
    }
  }
}

function argumentsOf(text: string, field: string): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(text.trim() || "{}");
  } catch { /* Refused below. */ }
  if (isObject(value) && !isTooDeep(value)) return value;
  throw invalid(`${field}.function.arguments must be a JSON object.`);
}

/** Checks a history, and converts it message for message. */
export function toChatMessages(messages: OpenAiMessage[]): ChatRouteMessage[] {
  const names = new Map<string | undefined, string>();
  return messages.map((message, i): ChatRouteMessage => {
    const { role, content: sent, tool_calls: calls, tool_call_id } = message;
    // Most are only text, and checking one costs more than all else that is done with it.
    if (!isText(sent) || calls != null) checkMessage(messages, i);
    const content = Array.isArray(sent) ? sent.map(toPart) : sent ?? "";
    // A user's parts are checked, and their files resolved, as any run's input is.
    if (role === "user") return { role, content: content as ContentPart[] };
    const text = typeof content === "string" ? content : content.map((part) => {
      if (part.type === "text") return part.text;
      throw invalid(`messages.${i}.content: only a user can attach a file.`);
    }).join("");
    if (role === "assistant") {
      const tool_calls = calls?.map(({ id, function: called }, j) => {
        names.set(id, called.name);
        const field = `messages.${i}.tool_calls.${j}`;
        const args = argumentsOf(called.arguments, field);
        return { id, name: called.name, arguments: args };
      });
      return { role, content: text, tool_calls };
    }
    if (role !== "tool") return { role: "system", content: text };
    const tool_name = names.get(tool_call_id);
    if (tool_name === undefined) {
      throw invalid(`messages.${i}.tool_call_id names no earlier call.`);
    }
    const result = { tool_call_id: tool_call_id!, tool_name, result: text };
    return { role, content: "", tool_results: [result] };
  });
}
