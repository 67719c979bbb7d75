/**
 * Writes requests for OpenAI Chat Completions and the servers that copy it.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ChatRequest } from "../../protocol/request.ts";
import { checkMediaType, type Part } from "../content.ts";
import type { Dialect } from "../dialect.ts";
import {
  effortOnly,
  ifAny,
  isOpenAIReasoner,
  NO_PARAMETERS,
  NO_SIGNATURE,
  refuse,
  stopList,
  wellFormed,
} from "../encoding.ts";
import { answerText, readHistory, type Turn } from "../history.ts";

function encodePart(part: Part): JsonObject {
  if (typeof part === "string") return { type: "text", text: part };
  const { url, data, mediaType, filename = "document.pdf" } = part;
  const audio = data && /^audio\/(?:(?:x-)?(wav)|mpeg|mp3)$/.exec(mediaType!);
  if (audio) {
    const format = audio[1] ?? "mp3";
    return { type: "input_audio", input_audio: { data, format } };
  }
  checkMediaType(part);
  if (part.image) return { type: "image_url", image_url: { url } };
  if (!data) refuse("a file by url", "this API takes only its data");
  return { type: "file", file: { filename, file_data: url } };
}

function encodeAssistant(
  { blocks, message }: Turn & { role: "assistant" },
  { replay, reasoningField }: Dialect,
): JsonObject {
  const calls: JsonObject[] = [];
  let text = "", details: unknown;
  for (const { call, opaque, extra, text: piece = "" } of blocks) {
    text += piece;
    details ??= opaque?.reasoning_details;
    if (!call) continue;
    let signed = replay && replay !== "extra_content"
      ? undefined
      : extra?.extra_content;
    if (replay === "extra_content" && !calls.length) {
      signed ??= { google: { thought_signature: NO_SIGNATURE } };
    }
    calls.push({
      id: call.id,
      type: "function",
      function: { name: call.name, arguments: JSON.stringify(call.arguments) },
      extra_content: signed,
    });
  }
  const encoded: JsonObject = { role: "assistant", content: text || null };
  if (calls.length) encoded.tool_calls = calls;
  if (details && (!replay || replay === "reasoning_details")) {
    encoded.reasoning_details = details;
  }
  if (reasoningField) {
    encoded[reasoningField] = wellFormed(
      message?.reasoning?.map((block) => block.text).join("") ?? "",
    );
  }
  return encoded;
}

/** Gives the body of a `/chat/completions` request. */
export function encodeOpenAIChat(
  request: ChatRequest,
  dialect: Dialect,
): JsonObject {
  const { model, stream, reasoning, toolChoice, responseFormat } = request;
  const name = (toolChoice as { name?: string } | undefined)?.name;
  const alone = !dialect.namedToolChoice &&
    request.tools?.find((tool) => tool.name === name);
  const { system, turns } = readHistory(request, "openai-chat", dialect);
  const messages: JsonObject[] = system
    ? [{ role: "system", content: system }]
    : [];
  for (const turn of turns) {
    const { role } = turn;
    if (role === "assistant") messages.push(encodeAssistant(turn, dialect));
    else if (role === "tool") {
      for (const answer of turn.answers) {
        const content = answerText(answer);
        messages.push({ role, tool_call_id: answer.call.id, content });
      }
    } else {
      // Text-only servers take a string and no list of parts.
      const [first = "", more] = turn.parts;
      const plain = typeof first === "string" && !more;
      const content = plain ? first : turn.parts.map(encodePart);
      messages.push({ role, content });
    }
  }
  const limitField = dialect.maxTokensField ??
    (isOpenAIReasoner(model) ? "max_completion_tokens" : "max_tokens");
  return {
    model,
    messages,
    stream,
    stream_options: stream && dialect.streamUsage !== false
      ? { include_usage: true }
      : undefined,
    [limitField]: request.maxTokens,
    temperature: request.temperature,
    top_p: request.topP,
    stop: stopList(request),
    presence_penalty: request.presencePenalty,
    frequency_penalty: request.frequencyPenalty,
    [dialect.seedField ?? "seed"]: request.seed,
    n: request.n,
    response_format: responseFormat?.type === "json_schema"
      ? {
        type: "json_schema",
        json_schema: { name: "response", ...responseFormat, type: undefined },
      }
      : responseFormat,
    tool_choice: alone
      ? "required"
      : name
      ? { type: "function", function: { name } }
      : toolChoice,
    tools: (alone ? [alone] : request.tools)?.map((
      { name, description, parameters = NO_PARAMETERS, strict },
    ) => ({
      type: "function",
      function: { name, description, parameters, strict },
    })),
    ...dialect.router
      ? {
        reasoning: ifAny({
          effort: reasoning?.effort,
          max_tokens: reasoning?.effort ? undefined : reasoning?.budgetTokens,
          enabled: reasoning?.summary && reasoning.effort !== "none" ||
            undefined,
        }),
        cache_control: request.promptCache ? { type: "ephemeral" } : undefined,
      }
      : { reasoning_effort: effortOnly(request) },
  };
}
