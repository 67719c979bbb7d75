/**
 * Writes requests for Anthropic's Messages API.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ChatRequest } from "../../protocol/request.ts";
import { checkMediaType, type Part } from "../content.ts";
import type { Dialect } from "../dialect.ts";
import {
  BUDGETS,
  ifAny,
  NO_PARAMETERS,
  refuse,
  refuseOptions,
  stopList,
} from "../encoding.ts";
import {
  answerContent,
  answerText,
  type Block,
  readHistory,
  type Turn,
} from "../history.ts";
import { enforceable } from "./schema.ts";

/** Models up to 4.5, which think to a budget and not to an effort. */
const BUDGETED = /claude-(3|[a-z]+-4(?![-.][6-9]))/;

/** Models from 5.1 on, which bind thinking to all that came before it. */
const BINDING = /claude-[a-z]+-(5[-.][1-9]\b|[6-9])/;

const isThinking = (block?: JsonObject): boolean =>
  /thinking$/.test(block?.type as string);

function encodePart(part: Part): JsonObject {
  if (typeof part === "string") return { type: "text", text: part };
  checkMediaType(part);
  const { url, data, mediaType } = part;
  const source = data
    ? { type: "base64", media_type: mediaType, data }
    : { type: "url", url };
  return part.image
    ? { type: "image", source }
    : { type: "document", source, title: part.filename };
}

function encodeTurn(turn: Turn): JsonObject[] {
  if (turn.role === "tool") {
    return turn.answers.map((answer) => ({
      type: "tool_result",
      tool_use_id: answer.call.id,
      content: answerContent(
        answer.error || answerText(answer),
        answer,
        encodePart,
      ),
      is_error: answer.error != null || undefined,
    }));
  }
  if (turn.role !== "assistant") return turn.parts.map(encodePart);
  const content: JsonObject[] = [];
  for (const { text, call, opaque } of turn.blocks) {
    if (opaque) content.push(opaque);
    else if (call) {
      const { id, name, arguments: input } = call;
      content.push({ type: "tool_use", id, name, input });
    } else if (text!.trim()) content.push(encodePart(text!));
  }
  while (isThinking(content.at(-1))) content.pop();
  return content;
}

/** Whether a tool loop is under way that began without thinking, perhaps on another model. */
function beganUnthinking(turns: Turn[]): boolean {
  let opening: Block | undefined, answered = false;
  for (const turn of turns) {
    if (turn.role === "assistant") {
      opening ??= turn.blocks[0];
      answered = false;
    } else {
      // Text that follows results joins their message, so it starts no new turn.
      answered ||= turn.role === "tool";
      if (!answered) opening = undefined;
    }
  }
  return !!opening && !isThinking(opening.opaque);
}

/** Gives `max_tokens`, `thinking` and the effort, which depend on each other. */
function encodeThinking(
  { model = "", maxTokens, reasoning, toolChoice = "auto" }: ChatRequest,
  turns: Turn[],
): [maxTokens: number, thinking?: JsonObject, effort?: string] {
  const { effort, budgetTokens, summary } = reasoning ?? {};
  // The default is the most that every model of the family takes.
  const limit = maxTokens ??
    (/claude-3-[^7]/.test(model) ? 4096 : /claude/.test(model) ? 32000 : 8192);
  if (effort === "none" || budgetTokens === 0) {
    return [limit, { type: "disabled" }];
  }
  if (!effort && !budgetTokens && !summary) return [limit];
  if (toolChoice !== "auto" && toolChoice !== "none") {
    refuse("toolChoice", "Anthropic cannot force a tool while reasoning is on");
  }
  const display = summary == null
    ? undefined
    : summary
    ? "summarized"
    : "omitted";
  if (!BUDGETED.test(model) && (effort || !budgetTokens)) {
    const level = effort === "minimal" ? "low" : effort;
    return [limit, { type: "adaptive", display }, level];
  }
  const budget = budgetTokens ??
    Math.max(1024, Math.min(BUDGETS[effort ?? "medium"], limit >> 1));
  if (budget < 1024 || budget >= maxTokens!) {
    refuse("reasoning", "its budget must be at least 1024 and below maxTokens");
  }
  // Thinking to a budget cannot be turned on in the middle of a turn.
  return beganUnthinking(turns) ? [limit] : [
    maxTokens ?? Math.max(limit, budget + 4096),
    { type: "enabled", budget_tokens: budget, display },
  ];
}

/** Gives the body of a `/v1/messages` request. */
export function encodeAnthropic(
  request: ChatRequest,
  dialect: Dialect,
): JsonObject {
  refuseOptions(request, ["n", "seed", "presencePenalty", "frequencyPenalty"]);
  const { toolChoice, responseFormat: format } = request;
  if (format?.type === "json_object") {
    refuse("responseFormat json_object", "Anthropic takes only json_schema");
  }
  const { system, turns } = readHistory(request, "anthropic", dialect);
  const messages = turns.map((turn) => ({
    role: turn.role === "assistant" ? turn.role : "user",
    content: encodeTurn(turn),
  }));
  const systemBlocks = system?.trim() ? [encodePart(system)] : undefined;
  const tools = request.tools?.map((tool): JsonObject => {
    const { name, description, parameters = NO_PARAMETERS, strict } = tool;
    const schema = { type: "object", ...parameters };
    const input_schema = strict ? enforceable(schema) : schema;
    return { name, description, input_schema, strict };
  });
  if (request.promptCache) {
    // The fixed prefix, the end of this request, and the end of the one before:
    // the server looks back only 20 blocks for an earlier entry.
    const ends = messages.filter(({ role }, i) =>
      role === "user" && messages[i + 1]?.role !== role
    ).slice(-2).map(({ content }) => content);
    for (const blocks of [systemBlocks ?? tools, ...ends]) {
      if (blocks) blocks.at(-1)!.cache_control = { type: "ephemeral" };
    }
  }
  const [maxTokens, thinking, effort] = encodeThinking(request, turns);
  const bound = dialect.dropStaleThinking && BINDING.test(request.model!) &&
    thinking?.type !== "disabled" &&
    messages.some(({ content }) => content.some(isThinking));
  return {
    model: request.model,
    system: systemBlocks,
    messages,
    stream: request.stream,
    max_tokens: maxTokens,
    temperature: request.temperature,
    top_p: request.topP,
    stop_sequences: stopList(request),
    thinking: bound
      ? {
        type: "adaptive",
        ...thinking,
        block_binding: { prefix_mismatch_behavior: "drop_block" },
      }
      : thinking,
    output_config: ifAny({
      effort,
      format: format?.type === "json_schema"
        ? { type: "json_schema", schema: enforceable(format.schema) }
        : undefined,
    }),
    tool_choice: typeof toolChoice === "object"
      ? { type: "tool", name: toolChoice.name }
      : toolChoice && { type: toolChoice === "required" ? "any" : toolChoice },
    tools,
  };
}

/** Gives the headers for a finished body. */
export function anthropicHeaders(
  url: string,
  body: JsonObject,
): Record<string, string> {
  // The current version has no sampling values.
  const sampled = (body.temperature ?? body.top_p ?? body.top_k) != null;
  return {
    "anthropic-version": sampled ? "2023-06-01" : "2026-10-21",
    ...!!(body.thinking as JsonObject)?.block_binding &&
      { "anthropic-beta": "thinking-binding-controls-2026-08-01" },
    // Without it the API sends no CORS headers. A proxy's preflight might refuse it.
    ...url.startsWith("https://api.anthropic.com/") &&
      { "anthropic-dangerous-direct-browser-access": "true" },
  };
}
