/**
 * Valid replies in each format, as lists of payloads, for the fuzzers to damage.
 * @module
 */

import { WIRES } from "../../core/testing/wire/mod.ts";

const draft = () => ({
  serial: 1,
  model: "m",
  request: { stream_options: { include_usage: true } },
  reasoning: "Hmm",
  text: "",
  calls: [
    { id: "a", name: "find", arguments: '{"city":"Zürich","days":[1,2]}' },
    { id: "b", name: "now", arguments: "{}" },
  ],
  finishReason: "tool-calls",
  report: () => ({ inputTokens: 3, outputTokens: 4, totalTokens: 7 }),
});

function streamOf(wire) {
  const reply = draft();
  const writer = wire.stream(reply);
  let text = writer.start();
  // Enough events of one shape for the decoder to learn it.
  for (const delta of ["One", " two", " 三", '"\n', " 😀", "."]) {
    reply.text += delta;
    text += writer.text(delta);
  }
  text += writer.calls() + writer.end();
  return [...text.matchAll(/^data: (\{.*)/gm)].map(([, json]) =>
    JSON.parse(json)
  );
}

const chat = (delta) => ({ choices: [{ index: 0, delta }] });
const gemini = (part) => ({ candidates: [{ content: { parts: [part] } }] });
const block = (content_block) => ({
  type: "content_block_start",
  index: 7,
  content_block,
});
const blockDelta = (delta) => ({
  type: "content_block_delta",
  index: 7,
  delta,
});
const item = (item) => ({
  type: "response.output_item.done",
  output_index: 7,
  item,
});
const PNG = "data:image/png;base64,AAAA";

/** Events that real servers send, and the scripted model does not. */
const RARE = {
  "openai-chat": [
    chat({ reasoning_details: [{ type: "t", text: "a", signature: "s" }] }),
    chat({ content: [{ text: "a" }, { thinking: [{ text: "b" }] }] }),
    chat({ images: [{ image_url: { url: PNG } }], refusal: "No" }),
    chat({ audio: { data: "AAAA", transcript: "a" } }),
    chat({ function_call: { name: "f", arguments: { a: 1 } } }),
    chat({ tool_calls: [{ index: 0, extra_content: { a: 1 } }] }),
  ],
  "openai-responses": [
    item({ type: "image_generation_call", result: "AAAA" }),
    item({ type: "message", phase: "final", content: [{ refusal: "No" }] }),
    { type: "response.failed", response: { error: { code: "server_error" } } },
  ],
  anthropic: [
    block({ type: "server_tool_use", id: "s", name: "search", input: {} }),
    blockDelta({ type: "input_json_delta", partial_json: '{"q":1}' }),
    block({ type: "redacted_thinking", data: "AAAA" }),
  ],
  gemini: [
    gemini({ functionCall: { name: "f", willContinue: true } }),
    gemini({
      functionCall: {
        partialArgs: [
          { jsonPath: "$.a[0].b", stringValue: "x" },
          { jsonPath: "$['c']", numberValue: 1 },
        ],
      },
    }),
    gemini({ inlineData: { mimeType: "image/png", data: "AAAA" } }),
    gemini({ thought: true, text: "a", thoughtSignature: "s" }),
    { promptFeedback: { blockReason: "SAFETY" } },
  ],
  cognikit: [
    { type: "metadata", metadata: { a: 1 } },
    { type: "media", index: 1, media: { type: "image", url: PNG } },
    { type: "tool-result", toolResult: { toolCallId: "a", result: 1 } },
    {
      type: "finish",
      finishReason: "stop",
      invalidToolCalls: [{ id: "c", name: "f", rawArguments: "{" }],
      replay: { format: "anthropic", parts: [{ type: "text", length: 3 }] },
    },
  ],
};

/** For each format: a stream, a whole reply, and events to mix into the stream. */
export const REPLIES = Object.entries(WIRES).map(([format, wire]) => ({
  format,
  stream: streamOf(wire),
  whole: wire.whole({ ...draft(), text: "Hi" }),
  extras: [
    ...RARE[format],
    wire.error({ status: 429, message: "Slow", retryAfterMs: 1000 }),
  ],
}));
