import assert from "node:assert/strict";
import {
  decodeAnthropicChunk,
  decodeCogniKitChunk,
  decodeGeminiChunk,
  decodeOpenAIChunk,
} from "./decode_event.ts";

const text = { type: "text-delta", textDelta: "Hi" };
const draft = (id, name, piece) => ({
  type: "tool-call-delta",
  delta: { id, name, arguments: piece },
});
const finish = (finishReason, rawFinishReason) => ({
  type: "finish",
  finishReason,
  rawFinishReason,
});
const usage = { inputTokens: 1, outputTokens: 0, totalTokens: 1 };
const said = { type: "message", content: [{ text: "Hi" }] };

for (
  const [decode, does, payload, expected] of [
    [decodeCogniKitChunk, "gives a chunk back", text, [text]],
    [decodeCogniKitChunk, "ignores an unknown type", { type: "new" }, []],
    [decodeCogniKitChunk, "gives an error as a chunk", {
      type: "error",
      error: "No",
      code: "RUN_TIMEOUT",
    }, [{ type: "error", error: "No", code: "RUN_TIMEOUT" }]],
    [decodeOpenAIChunk, "reads text and a reason", {
      choices: [{ delta: { content: "Hi" }, finish_reason: "stop" }],
    }, [text, finish("stop", "stop")]],
    [decodeOpenAIChunk, "does not close a call early", {
      choices: [{
        delta: {
          tool_calls: [{ id: "a", function: { name: "f", arguments: "" } }],
        },
      }],
    }, [draft("a", "f", "")]],
    [decodeOpenAIChunk, "does not offer the tail of a call", {
      choices: [{
        delta: { tool_calls: [{ function: { arguments: "{}" } }] },
        finish_reason: "tool_calls",
      }],
    }, [draft("", "", "{}"), finish("tool-calls", "tool_calls")]],
    [decodeOpenAIChunk, "gives late usage as metadata", {
      choices: [],
      usage: { prompt_tokens: 1 },
    }, [{ type: "metadata", metadata: { usage } }]],
    [decodeOpenAIChunk, "reads a Responses delta", {
      type: "response.output_text.delta",
      delta: "Hi",
    }, [text]],
    [decodeOpenAIChunk, "does not repeat a Responses item", {
      type: "response.output_item.done",
      item: said,
    }, []],
    [decodeOpenAIChunk, "gives only whole calls from a Responses output", {
      type: "response.completed",
      response: {
        output: [said, {
          type: "function_call",
          call_id: "a",
          name: "f",
          arguments: "{}",
        }],
      },
    }, [
      { type: "tool-call", toolCall: { id: "a", name: "f", arguments: {} } },
      finish("tool-calls", "completed"),
    ]],
    [decodeAnthropicChunk, "reads text", {
      type: "content_block_delta",
      index: 1,
      delta: { text: "Hi" },
    }, [text]],
    [decodeAnthropicChunk, "reads arguments", {
      type: "content_block_delta",
      delta: { partial_json: "{" },
    }, [draft("", "", "{")]],
    [decodeAnthropicChunk, "reads the reason", {
      type: "message_delta",
      delta: { stop_reason: "max_tokens" },
    }, [finish("length", "max_tokens")]],
    [
      decodeAnthropicChunk,
      "does not finish twice",
      { type: "message_stop" },
      [],
    ],
    [decodeGeminiChunk, "gives a call at once", {
      candidates: [{
        content: {
          parts: [{ functionCall: { id: "a", name: "f", args: {} } }],
        },
      }],
    }, [draft("a", "f", "{}"), {
      type: "tool-call",
      toolCall: { id: "a", name: "f", arguments: {} },
    }]],
  ]
) {
  Deno.test(`${decode.name}() ${does}`, () => {
    assert.deepEqual(decode({ data: JSON.stringify(payload) }), expected);
    assert.deepEqual(decode({ data: "[DONE]" }), []);
  });
}
