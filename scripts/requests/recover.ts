/**
 * Turns a provider's request body back into the request that would give it.
 * @module
 */

import { isObject, type JsonObject } from "../../core/protocol/json.ts";
import type {
  Message,
  ReplayPart,
  WireFormat,
} from "../../core/protocol/message.ts";
import type { ChatRequest } from "../../core/protocol/request.ts";
import { readConversation } from "../../core/testing/wire/mod.ts";

/** Reads a dotted path, giving nothing if any step is missing. */
function at(value: unknown, path: string): unknown {
  return path.split(".").reduce((of, key) => (of as JsonObject)?.[key], value);
}

const list = (value: unknown): JsonObject[] =>
  Array.isArray(value) ? value : [];

function toReplayPart(block: JsonObject): ReplayPart {
  const { type, thoughtSignature, text = block.content } = block;
  const extra = thoughtSignature ? { thoughtSignature } : undefined;
  if (block.functionCall || type === "tool_use" || type === "function_call") {
    return { type: "call", extra };
  }
  return typeof text === "string"
    ? { type: "text", length: text.length, extra }
    : { type: "opaque", value: block };
}

/** Gives the blocks of each assistant turn. */
function assistantTurns(format: WireFormat, body: JsonObject): JsonObject[][] {
  if (format !== "openai-responses") {
    return list(body.messages ?? body.contents)
      .filter(({ role }) => role === "assistant" || role === "model")
      .map((turn) => list(turn.content ?? turn.parts));
  }
  const turns: JsonObject[][] = [[]];
  for (const item of list(body.input)) {
    const own = /^(assistant|reasoning|function_call)$/;
    if (own.test(`${item.role ?? item.type}`)) turns.at(-1)!.push(item);
    else turns.push([]);
  }
  return turns.filter((turn) => turn.length);
}

function addReplay(format: WireFormat, body: JsonObject, messages: Message[]) {
  const turns = assistantTurns(format, body);
  messages.filter(({ role }) => role === "assistant").forEach((message, i) => {
    message.replay = { format, parts: turns[i].map(toReplayPart) };
  });
}

function recoverToolChoice(body: JsonObject): unknown {
  const choice = body.tool_choice ??
    at(body, "toolConfig.functionCallingConfig");
  if (!isObject(choice)) return choice;
  const name = choice.name ?? at(choice, "function.name") ??
    at(choice, "allowedFunctionNames.0");
  return name
    ? { type: "function", name }
    : `${choice.mode ?? choice.type}`.toLowerCase().replace("any", "required");
}

/**
 * Recovers the request from a body in its plain spelling.
 *
 * @throws If the scripted model would refuse the body.
 */
export function recover(
  format: WireFormat,
  url: string,
  body: JsonObject,
): ChatRequest {
  const first = (...paths: string[]) =>
    paths.map((path) => at(body, path)).find((value) => value !== undefined);
  const inUrl = /([^/]*):(stream)?generateContent/i.exec(url);
  const model = inUrl?.[1] ?? body.model as string;
  const { system, messages, problem } = readConversation(format, body, model);
  if (problem) throw new Error(`The scripted model refuses it: ${problem}`);
  addReplay(format, body, messages);

  const schema = first(
    "response_format.json_schema",
    "text.format",
    "output_config.format",
  ) as JsonObject ?? { schema: first("generationConfig.responseJsonSchema") };
  const thinking = "generationConfig.thinkingConfig";
  const summary = first("reasoning.summary", `${thinking}.includeThoughts`);
  return {
    model,
    system,
    messages,
    stream: !!(inUrl?.[2] ?? body.stream),
    maxTokens: first(
      "max_tokens",
      "max_completion_tokens",
      "max_output_tokens",
      "generationConfig.maxOutputTokens",
    ),
    temperature: first("temperature", "generationConfig.temperature"),
    topP: first("top_p", "generationConfig.topP"),
    stop: first("stop", "stop_sequences", "generationConfig.stopSequences"),
    seed: first("seed", "generationConfig.seed"),
    promptCache: JSON.stringify(body).includes('"cache_control"'),
    toolChoice: recoverToolChoice(body),
    tools: list(first("tools.0.functionDeclarations", "tools")).map((entry) => {
      const tool = entry.function as JsonObject ?? entry;
      const { name, description, strict } = tool;
      const parameters = tool.parameters ?? tool.input_schema ??
        tool.parametersJsonSchema;
      return { name, description, parameters, strict };
    }),
    responseFormat: schema.schema && { ...schema, type: "json_schema" },
    reasoning: {
      effort: first("thinking.type") === "disabled"
        ? "none"
        : first("reasoning.effort", "reasoning_effort", "output_config.effort"),
      budgetTokens: first(
        "thinking.budget_tokens",
        `${thinking}.thinkingBudget`,
      ),
      summary: summary && true,
    },
    // The only fields that are passed through: no neutral option stands for them.
    providerOptions: inUrl
      ? { generationConfig: { topK: first("generationConfig.topK") } }
      : { service_tier: body.service_tier },
  } as ChatRequest;
}
