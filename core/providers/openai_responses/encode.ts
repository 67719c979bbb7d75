/**
 * Writes requests for OpenAI's Responses API, which is used without its storage.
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
  refuseOptions,
} from "../encoding.ts";
import { answerContent, answerText, readHistory } from "../history.ts";

function encodePart(part: Part): JsonObject {
  if (typeof part === "string") return { type: "input_text", text: part };
  const { url, filename = "document.pdf" } = part;
  if (part.image) {
    checkMediaType(part);
    return { type: "input_image", image_url: url, detail: "auto" };
  }
  return part.data
    ? { type: "input_file", filename, file_data: url }
    : { type: "input_file", file_url: url };
}

/** Gives the body of a `/responses` request. */
export function encodeOpenAIResponses(
  request: ChatRequest,
  dialect: Dialect,
): JsonObject {
  refuseOptions(request, [
    "n",
    "stop",
    "seed",
    "presencePenalty",
    "frequencyPenalty",
  ]);
  const { model, responseFormat: format } = request;
  const { system, turns } = readHistory(request, "openai-responses", dialect);
  const input: JsonObject[] = [];
  for (const turn of turns) {
    const { role } = turn;
    if (role === "assistant") {
      for (const { text, call, opaque, extra } of turn.blocks) {
        if (opaque) input.push(opaque);
        else if (text) input.push({ ...extra, role, content: text });
        else if (call) {
          input.push({
            type: "function_call",
            call_id: call.id,
            name: call.name,
            arguments: JSON.stringify(call.arguments),
          });
        }
      }
      // A reasoning item is refused unless what it led to follows it.
      while (input.at(-1)?.type === "reasoning") input.pop();
    } else if (role === "tool") {
      for (const answer of turn.answers) {
        input.push({
          type: "function_call_output",
          call_id: answer.call.id,
          output: answerContent(answerText(answer), answer, encodePart),
        });
      }
    } else {
      const { parts } = turn;
      input.push({ role, content: parts.length ? parts.map(encodePart) : "" });
    }
  }
  const reasoning = ifAny({
    effort: effortOnly(request),
    summary: request.reasoning?.summary ? "auto" : undefined,
  });
  return {
    model,
    ...input.length
      ? { instructions: system, input }
      : { input: [{ role: "system", content: system }] },
    stream: request.stream,
    store: false,
    // Models that do not reason refuse to be asked for this.
    include: reasoning || isOpenAIReasoner(model)
      ? ["reasoning.encrypted_content"]
      : undefined,
    reasoning,
    max_output_tokens: request.maxTokens,
    temperature: request.temperature,
    top_p: request.topP,
    text: format && {
      format: format.type === "json_schema"
        ? { name: "response", ...format }
        : format,
    },
    tool_choice: request.toolChoice,
    // Without `strict: false` the server makes optional arguments required.
    tools: request.tools?.map((
      { name, description, parameters = NO_PARAMETERS, strict = false },
    ) => ({ type: "function", name, description, parameters, strict })),
  };
}
