/**
 * Writes requests for Gemini's generateContent.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ToolCall } from "../../protocol/message.ts";
import type { ChatRequest } from "../../protocol/request.ts";
import type { Part } from "../content.ts";
import type { Dialect } from "../dialect.ts";
import { BUDGETS, ifAny, NO_SIGNATURE, stopList } from "../encoding.ts";
import { readHistory, type Turn } from "../history.ts";

const MODEL_AND_METHOD = /([^/]*):(?:stream)?generateContent$/i;

/** Ids that the decoder made up mean nothing to Gemini. */
const identify = ({ id, name }: ToolCall): JsonObject =>
  id.startsWith("ck_") ? { name } : { id, name };

function encodePart(part: Part): JsonObject {
  if (typeof part === "string") return { text: part };
  const { url, data, mediaType: mimeType } = part;
  if (data) return { inlineData: { mimeType, data } };
  const type = /\.(png|jpe?g|webp|pdf)($|[?#])/.exec(url.toLowerCase())?.[1];
  const guessed = type === "pdf"
    ? "application/pdf"
    : type && `image/${type.replace("jpg", "jpeg")}`;
  return { fileData: { mimeType: mimeType ?? guessed, fileUri: url } };
}

function encodeTurn(turn: Turn, signed: boolean): JsonObject[] {
  if (turn.role === "tool") {
    return turn.answers.map(({ call, result: output = null, error }) => ({
      functionResponse: {
        ...identify(call),
        response: error == null ? { output } : { error },
      },
    }));
  }
  if (turn.role !== "assistant") return turn.parts.map(encodePart);
  const parts = turn.blocks.map(({ text, call, opaque, extra }) =>
    opaque ?? {
      ...extra,
      ...call
        ? { functionCall: { ...identify(call), args: call.arguments } }
        : { text },
    }
  );
  const firstCall = parts[turn.blocks.findIndex((block) => block.call)];
  if (signed && firstCall) firstCall.thoughtSignature ??= NO_SIGNATURE;
  return parts;
}

/** Gives the body of a `:generateContent` or `:streamGenerateContent` request. */
export function encodeGemini(
  request: ChatRequest,
  dialect: Dialect,
  url: string,
): JsonObject {
  const { toolChoice, responseFormat: format, reasoning } = request;
  // From Gemini 3 on, calls must be signed and thinking has levels.
  const modern = !/gemini-[12]\b/.test(request.model ?? url);
  const { system, turns } = readHistory(request, "gemini", dialect);
  const contents = turns.map((turn) => ({
    role: turn.role === "assistant" ? "model" : "user",
    parts: encodeTurn(turn, modern),
  }));
  const effort = reasoning?.effort;
  const level = modern && effort && effort !== "none"
    ? effort.replace(/xhigh|max/, "high").toUpperCase()
    : undefined;
  return {
    contents,
    systemInstruction: system && { parts: [{ text: system }] },
    generationConfig: ifAny({
      maxOutputTokens: request.maxTokens,
      temperature: request.temperature,
      topP: request.topP,
      stopSequences: stopList(request),
      presencePenalty: request.presencePenalty,
      frequencyPenalty: request.frequencyPenalty,
      seed: request.seed,
      candidateCount: request.n,
      responseMimeType: format && format.type !== "text"
        ? "application/json"
        : undefined,
      responseJsonSchema: format?.type === "json_schema"
        ? format.schema
        : undefined,
      thinkingConfig: ifAny({
        includeThoughts: reasoning?.summary,
        thinkingLevel: level,
        thinkingBudget: level
          ? undefined
          : reasoning?.budgetTokens ?? (effort && BUDGETS[effort]),
      }),
    }),
    toolConfig: toolChoice && {
      functionCallingConfig: typeof toolChoice === "object"
        ? { mode: "ANY", allowedFunctionNames: [toolChoice.name] }
        : { mode: toolChoice.replace("required", "any").toUpperCase() },
    },
    tools: request.tools && [{
      functionDeclarations: request.tools.map((tool) => ({
        name: tool.name,
        description: tool.description,
        parametersJsonSchema: tool.parameters,
      })),
    }],
  };
}

/** Puts the model and the choice to stream in the URL, where Gemini reads them. */
export function geminiUrl(
  path: string,
  query: string,
  { model, stream }: ChatRequest,
): string {
  const named = MODEL_AND_METHOD.exec(path);
  if (!named) return path + query;
  const name = model
    ? encodeURIComponent(model.replace(/^models\//, ""))
    : named[1];
  const search = query.slice(1).split("&").filter((p) => !/^(alt=|$)/.test(p));
  if (stream) search.push("alt=sse");
  return `${path.slice(0, named.index)}${name}:${
    stream ? "streamG" : "g"
  }enerateContent${search.length ? "?" : ""}${search.join("&")}`;
}
