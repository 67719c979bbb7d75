/**
 * Writes CogniKit's own request body, which custom backends read.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ChatRequest } from "../../protocol/request.ts";

/** Gives the body. The conversation is passed on as it is, for the backend to judge. */
export function encodeCogniKit(request: ChatRequest): JsonObject {
  return {
    messages: request.messages.map((message) => ({
      role: message.role,
      content: message.content,
      tool_calls: message.toolCalls,
      tool_results: message.toolResults?.map((result) => ({
        tool_call_id: result.toolCallId,
        tool_name: result.toolName,
        result: result.error ?? result.result,
        is_error: result.error != null,
      })),
      reasoning: message.reasoning,
      replay: message.replay,
      metadata: message.metadata,
    })),
    stream: request.stream,
    model: request.model,
    system: request.system,
    max_tokens: request.maxTokens,
    temperature: request.temperature,
    top_p: request.topP,
    stop: request.stop,
    presence_penalty: request.presencePenalty,
    frequency_penalty: request.frequencyPenalty,
    seed: request.seed,
    n: request.n,
    response_format: request.responseFormat,
    tool_choice: request.toolChoice,
    tools: request.tools,
    reasoning: request.reasoning,
    prompt_cache: request.promptCache,
  };
}
