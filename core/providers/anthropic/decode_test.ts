import assert from "node:assert/strict";
import { decodeBody, events } from "../../../tests/support/decode_body.ts";

const block = (index, content_block, ...deltas) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index },
];
const json = (partial_json) => ({ type: "input_json_delta", partial_json });
const tool = { type: "tool_use", id: "t", name: "f", input: {} };
const stream = (stop_reason, ...blocks) =>
  decodeBody(events(
    { type: "message_start", message: { content: [] } },
    ...blocks.flat(),
    { type: "message_delta", delta: { stop_reason } },
    { type: "message_stop" },
  ));
const whole = (stop_reason, ...content) =>
  decodeBody(JSON.stringify({ type: "message", content, stop_reason }));

Deno.test("Anthropic decoding gives {} for a call whose only delta is empty", () => {
  assert.deepEqual(stream("tool_use", block(0, tool, json(""))).calls, [{
    id: "t",
    name: "f",
    arguments: {},
  }]);
});

Deno.test("Anthropic decoding takes a start event's input only when no delta follows", () => {
  const start = { ...tool, input: { n: 1 } };
  assert.deepEqual(stream("tool_use", block(0, start)).calls[0].arguments, {
    n: 1,
  });
  assert.deepEqual(
    stream("tool_use", block(0, start, json('{"n":2}'))).calls[0].arguments,
    { n: 2 },
  );
});

Deno.test("Anthropic decoding keeps apart the inputs of calls that are open at once", () => {
  const starts = [1, 2, 3, 4].map((n) =>
    block(n, { ...tool, id: `t${n}`, input: { n } })[0]
  );
  assert.deepEqual(
    stream("tool_use", starts).calls.map((call) => call.arguments.n),
    [1, 2, 3, 4],
  );
});

Deno.test("Anthropic decoding keeps thinking and server tools in order, streamed or whole", () => {
  const thinking = { type: "thinking", thinking: "hm", signature: "s" };
  const redacted = { type: "redacted_thinking", data: "x" };
  const search = {
    type: "server_tool_use",
    id: "s",
    name: "web_search",
    input: { q: 1 },
  };
  const found = {
    type: "web_search_tool_result",
    tool_use_id: "s",
    content: [],
  };
  for (
    const { text, reasoning, calls, finish } of [
      whole(
        "tool_use",
        thinking,
        redacted,
        { type: "text", text: "Hi" },
        search,
        found,
        tool,
      ),
      stream(
        "tool_use",
        block(0, { type: "thinking", thinking: "" }, { thinking: "h" }, {
          thinking: "m",
        }, { signature: "s" }),
        block(1, redacted),
        block(2, { type: "text", text: "" }, { text: "Hi" }),
        block(3, { ...search, input: {} }, json('{"q"'), json(":1}")),
        block(4, found),
        block(5, tool),
      ),
    ]
  ) {
    assert.deepEqual([text, reasoning, calls.length], ["Hi", "hm", 1]);
    assert.deepEqual(finish.reasoning, [{ text: "hm", signature: "s" }]);
    assert.deepEqual(finish.replay.parts, [
      { type: "opaque", value: thinking },
      { type: "opaque", value: redacted },
      { type: "text", length: 2 },
      { type: "opaque", value: search },
      { type: "opaque", value: found },
      { type: "call" },
    ]);
  }
});

Deno.test("Anthropic decoding does not replay thinking that was cut before its signature", () => {
  const { reasoning, finish } = stream(
    "max_tokens",
    block(0, { type: "thinking" }, { thinking: "hm" }),
  );
  assert.deepEqual([reasoning, finish.finishReason, finish.replay], [
    "hm",
    "length",
    undefined,
  ]);
});

for (const reason of ["schema_enforcement_failed", "refusal"]) {
  Deno.test(`Anthropic decoding offers no call of a reply that ends in ${reason}`, () => {
    const { calls, finish } = stream(reason, block(0, tool, json('{"n":1}')));
    assert.deepEqual([calls, finish.invalidToolCalls.length], [[], 1]);
  });
}

Deno.test("Anthropic decoding does not offer the call that a whole reply was cut in", () => {
  const { calls, finish } = whole("max_tokens", tool, {
    ...tool,
    id: "u",
    input: { path: "a" },
  });
  assert.deepEqual([
    calls.map((call) => call.id),
    finish.invalidToolCalls[0].id,
  ], [["t"], "u"]);
});

Deno.test("Anthropic decoding never offers arguments that belong to no call", () => {
  assert.deepEqual(
    stream("end_turn", block(0, tool, json("{}")).slice(1)).calls,
    [],
  );
});

for (
  const [kind, input_tokens] of [["repeated", 10], ["zeroed", 0], [
    "null",
    null,
  ]]
) {
  Deno.test(`Anthropic decoding counts input once when it is ${kind} at the end`, () => {
    const usage = { input_tokens: 10, cache_read_input_tokens: 90 };
    const { finish } = decodeBody(events(
      { type: "message_start", message: { usage } },
      {
        type: "message_delta",
        delta: { stop_reason: "end_turn" },
        usage: { ...usage, input_tokens, output_tokens: 5 },
      },
    ));
    assert.deepEqual(finish.usage, {
      inputTokens: 100,
      outputTokens: 5,
      totalTokens: 105,
      cachedInputTokens: 90,
    });
  });
}

Deno.test("Anthropic decoding throws an overload as retryable, with the usage so far", () => {
  const { error, decoder } = decodeBody(
    events({ type: "message_start", message: { usage: { input_tokens: 3 } } }) +
      "event: error\n" +
      events({
        type: "error",
        error: { type: "overloaded_error", message: "Overloaded" },
      }),
  );
  assert.deepEqual(
    [error.code, error.message, error.retryable, error.details],
    ["LLM_UNAVAILABLE", "Overloaded", true, { type: "overloaded_error" }],
  );
  assert.equal(decoder.usage.inputTokens, 3);
});
