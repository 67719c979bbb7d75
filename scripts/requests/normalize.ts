/**
 * Reduces the spellings that a provider treats alike to one, so that bodies compare.
 * @module
 */

import { isObject, type JsonObject } from "../../core/protocol/json.ts";
import type { WireFormat } from "../../core/protocol/message.ts";

/** Gives a field in its plain spelling. A value of `undefined` drops it. */
type Respell = (
  key: string,
  value: unknown,
  parent: JsonObject,
) => [key: string, value: unknown] | undefined;

/** Fields that hold the caller's own JSON, which must match exactly. */
const VERBATIM =
  /^(schema|input_schema|parameters|args|(parameters|response)JsonSchema)$/;

const reserialized = (json: unknown) => JSON.stringify(JSON.parse(`${json}`));

/** A lone text part is the same as a string. */
function loneText(value: unknown): unknown {
  const [part, more] = Array.isArray(value) ? value : [];
  return part?.text && !more && !part.cache_control ? part.text : value;
}

const common: Respell = (key, value) => {
  const isDefault = /^(stream|strict|is_error)$/.test(key) && value === false;
  // Storage, and what to return for use without it, do not change the reply.
  if (isDefault || key === "store" || key === "include") {
    return [key, undefined];
  }
  if (key === "content" || key === "system") return [key, loneText(value)];
  if (key === "arguments") return [key, reserialized(value)];
};

const RESPELL: Partial<Record<WireFormat, Respell>> = {
  "openai-chat": (key, value) =>
    key === "max_tokens" ? ["max_completion_tokens", value] : undefined,

  "openai-responses"(key, value, parent) {
    if (key === "input" && typeof value === "string") {
      return [key, [{ role: "user", content: value }]];
    }
    // A call's own id and status refer to stored responses; `call_id` pairs it.
    const stored = parent.type === "function_call" && /^(id|status)$/.test(key);
    if (stored || value === "message") return [key, undefined];
  },

  gemini(key, value) {
    key = key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    if (key === "parameters") {
      const json = JSON.stringify(value).replace(
        /"type":"\w+"/g,
        (type) => type.toLowerCase(),
      );
      return ["parametersJsonSchema", JSON.parse(json)];
    }
    if (key === "systemInstruction") {
      return [key, { parts: (value as JsonObject).parts }];
    }
    // The key of a result is the caller's to choose.
    if (key === "response") {
      return [key, { output: Object.values(value as JsonObject)[0] }];
    }
    // We open with a word where the user said nothing, as Vertex AI requires.
    if (key === "text" && value === "") return [key, "Begin."];
    const isDefault = key === "responseModalities" && `${value}` === "TEXT";
    return [key, isDefault ? undefined : value];
  },
};

function walk(value: unknown, respell?: Respell): unknown {
  if (Array.isArray(value)) return value.map((item) => walk(item, respell));
  if (!isObject(value)) return value;
  const plain: JsonObject = {};
  for (const [name, given] of Object.entries(value)) {
    let [key, field] = respell?.(name, given, value) ??
      common(name, given, value) ?? [name, given];
    if (VERBATIM.test(key) || key === "input" && isObject(field)) {
      plain[key] = field;
      continue;
    }
    field = walk(field, respell);
    const empty = field == null || field === "" ||
      typeof field === "object" && !Object.keys(field).length;
    // A reasoning item needs its summary even when that is empty.
    if (!empty || key === "summary" && field) plain[key] = field;
  }
  return plain;
}

/** Gives a body with no empty or default fields, and one spelling of the rest. */
export function normalize(format: WireFormat, body: JsonObject): JsonObject {
  const copy = JSON.parse(JSON.stringify(body));
  const calling = copy.toolConfig?.functionCallingConfig;
  // To allow every tool by name is to name none.
  if (
    calling?.allowedFunctionNames?.length ===
      (copy.tools?.[0]?.functionDeclarations?.length ?? -1)
  ) delete calling.allowedFunctionNames;
  return walk(copy, RESPELL[format]) as JsonObject;
}
