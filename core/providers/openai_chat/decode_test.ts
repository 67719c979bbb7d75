import assert from "node:assert/strict";
import { decodeBody, events } from "../../../tests/support/decode_body.ts";

const delta = (delta, finish_reason = null, index = 0) => ({
  choices: [{ index, delta, finish_reason }],
});
const fragment = ([index, id, name, args]) =>
  delta({ tool_calls: [{ index, id, function: { name, arguments: args } }] });
const callsEnding = (reason, ...fragments) =>
  decodeBody(events(...fragments.map(fragment), delta({}, reason), "[DONE]"));
const _ = undefined;

// A fragment is [index, id, name, arguments]; a call is [id, name, arguments].
const assemblies = [
  ["two calls on one index", [[0, "a", "read", '{"p":1}'], [
    0,
    "b",
    "read",
    '{"p":2}',
  ]], [["a", "read", { p: 1 }], ["b", "read", { p: 2 }]]],
  ["fragments with no index", [[_, "a", "find", '{"q":'], [_, _, _, '"x"}']], [[
    "a",
    "find",
    { q: "x" },
  ]]],
  ["an id and name that are then empty", [[0, "a", "add", '{"n"'], [
    0,
    "",
    "",
    ":1}",
  ]], [["a", "add", { n: 1 }]]],
  ["an id and name on every fragment", [[0, "a", "add", '{"n":'], [
    0,
    "a",
    "add",
    '{"m":1}',
  ], [0, "a", "add", "}"]], [["a", "add", { n: { m: 1 } }]]],
  ["arguments that stay empty", [[0, "a", "now", ""]], [["a", "now", {}]]],
  ["arguments of null", [[0, "a", "now", "null"]], [["a", "now", {}]]],
  ["arguments sent as an object", [[0, "a", "add", { n: 1 }]], [["a", "add", {
    n: 1,
  }]]],
  ["interleaved calls", [[0, "a", "f", '{"n"'], [1, "b", "g", '{"m"'], [
    0,
    _,
    _,
    ":1}",
  ], [1, _, _, ":2}"]], [["a", "f", { n: 1 }], ["b", "g", { m: 2 }]]],
  ["calls interleaved by id on one index", [
    [0, "a", "f", '{"n"'],
    [0, "b", "f", '{"m"'],
    [0, "a", _, ":1}"],
    [0, "b", _, ":2}"],
  ], [["a", "f", { n: 1 }], ["b", "f", { m: 2 }]]],
  ["an id that changes in mid-call", [[0, "a", "f", ""], [0, "x", _, '{"n"'], [
    0,
    "y",
    _,
    ":1}",
  ]], [["a", "f", { n: 1 }]]],
  [
    "an index that grows in mid-call",
    [[0, "a", "f", '{"n"'], [1, _, _, ":1}"]],
    [["a", "f", { n: 1 }]],
  ],
  ["a name that comes after the arguments begin", [[0, "a", _, '{"n"'], [
    0,
    _,
    "f",
    ":1}",
  ]], [["a", "f", { n: 1 }]]],
  ["a name in pieces", [[0, "a", "get_", ""], [0, _, "time", ""], [
    0,
    _,
    _,
    "{}",
  ]], [["a", "get_time", {}]]],
  ["whole arguments sent twice", [[0, "a", "f", ""], [0, _, _, '{"n":1}'], [
    0,
    _,
    _,
    '{"n":1}',
  ], [0, "a", "f", '{"n":1}']], [["a", "f", { n: 1 }]]],
  ["a placeholder before the arguments", [[0, "a", "f", "{}"], [
    0,
    _,
    _,
    '{"n":1}',
  ]], [["a", "f", { n: 1 }]]],
  ["equal calls with neither id nor index", [[_, "", "roll", "{}"], [
    _,
    "",
    "roll",
    "{}",
  ]], [["ck_", "roll", {}], ["ck_", "roll", {}]]],
  ["two calls that share an id", [[0, "a", "f", '{"n":1}'], [
    1,
    "a",
    "f",
    '{"n":2}',
  ]], [["a", "f", { n: 1 }], ["ck_", "f", { n: 2 }]]],
  ["brackets and quotes inside strings", [[0, "a", "f", '{"s":"}\\'], [
    0,
    "a",
    "f",
    '"',
  ], [0, "a", "f", '{"}']], [["a", "f", { s: '}"{' }]]],
];

for (const [kind, fragments, expected] of assemblies) {
  Deno.test(`Chat decoding assembles ${kind}`, () => {
    const { calls, finish } = callsEnding("stop", ...fragments);
    assert.deepEqual(calls.map(Object.values), expected);
    assert.deepEqual(finish, {
      type: "finish",
      finishReason: "tool-calls",
      rawFinishReason: "stop",
    });
  });
}

const nested = (depth) => '{"a":'.repeat(depth) + "1" + "}".repeat(depth);

for (
  const [kind, reason, rawArguments] of [
    ["cut by the token limit", "length", '{"path":"/tm'],
    ["cut before its arguments", "length", ""],
    ["with text after its object", "tool_calls", '{"a":1} x'],
    ["whose arguments are not an object", "tool_calls", "[1]"],
    ["nested too deeply", "tool_calls", nested(65)],
    ["of a filtered reply", "content_filter", "{}"],
  ]
) {
  Deno.test(`Chat decoding does not offer a call ${kind}`, () => {
    const { calls, finish } = callsEnding(reason, [0, "a", "f", rawArguments]);
    assert.deepEqual(calls, []);
    assert.equal(finish.finishReason, reason.replace("_", "-"));
    assert.deepEqual(finish.invalidToolCalls, [{
      id: "a",
      name: "f",
      rawArguments,
    }]);
  });
}

Deno.test("Chat decoding takes arguments at the depth limit", () => {
  assert.equal(callsEnding("stop", [0, "a", "f", nested(64)]).calls.length, 1);
});

Deno.test("Chat decoding keeps the whole calls ahead of one that was cut", () => {
  const { calls } = callsEnding("length", [0, "a", "f", ""], [
    1,
    "b",
    "f",
    '{"n',
  ]);
  assert.deepEqual(calls, [{ id: "a", name: "f", arguments: {} }]);
});

Deno.test("Chat decoding puts the id and name on every fragment", () => {
  const { chunks } = callsEnding("stop", [0, "a", "f", "{"], [0, _, _, "}"]);
  assert.deepEqual(chunks.slice(0, 2).map((chunk) => chunk.delta), [{
    id: "a",
    name: "f",
    arguments: "{",
  }, { id: "a", name: "f", arguments: "}" }]);
});

Deno.test("Chat decoding assembles a megabyte of arguments that repeat the name", () => {
  const pieces = Array(20_000).fill([0, "a", "f", `{"${"k".repeat(44)}":1},`]);
  const { calls } = callsEnding("stop", [0, "a", "f", '{"l":['], ...pieces, [
    0,
    _,
    _,
    "0]}",
  ]);
  assert.equal(calls[0].arguments.l.length, 20_001);
});

Deno.test("Chat decoding reads a legacy function_call, and ignores an empty one", () => {
  const whole = (function_call) =>
    decodeBody(
      JSON.stringify({
        choices: [{ message: { content: "Hi", function_call } }],
      }),
    );
  assert.deepEqual(whole({ name: "f", arguments: "{}" }).calls, [{
    id: "ck_",
    name: "f",
    arguments: {},
  }]);
  assert.deepEqual(whole({ name: "", arguments: "" }).finish, {
    type: "finish",
    finishReason: "stop",
  });
});

Deno.test("Chat decoding passes over filter-only chunks", () => {
  const { chunks } = decodeBody(
    events({ object: "", choices: [] }, delta({ content: "Hi" }, "stop"), {
      choices: [{ index: 0, finish_reason: null }],
    }),
  );
  assert.deepEqual(chunks, [{ type: "text-delta", textDelta: "Hi" }, {
    type: "finish",
    finishReason: "stop",
    rawFinishReason: "stop",
  }]);
});

Deno.test("Chat decoding reads content given as typed parts", () => {
  const { reasoning, text } = decodeBody(
    events(
      delta({
        content: [{
          type: "thinking",
          thinking: [{ type: "text", text: "hm" }],
        }],
      }),
      delta({ content: "Yes" }, "stop"),
    ),
  );
  assert.deepEqual([reasoning, text], ["hm", "Yes"]);
});

Deno.test("Chat decoding gives a refusal's words as text", () => {
  const { text, finish } = decodeBody(
    events(delta({ refusal: "No." }, "stop")),
  );
  assert.deepEqual([text, finish.finishReason], ["No.", "refusal"]);
});

Deno.test("Chat decoding does not repeat a stream's closing message", () => {
  const last = {
    choices: [{ message: { content: "Hi" }, finish_reason: "stop" }],
  };
  assert.equal(decodeBody(events(delta({ content: "Hi" }), last)).text, "Hi");
});

Deno.test("Chat decoding keeps choices apart and finishes them last, with late usage", () => {
  const { choices, chunks } = decodeBody(events(
    delta({ content: "a" }, "stop"),
    delta({ content: "b" }, null, 1),
    delta({ content: "c" }, "length", 1),
    {
      choices: [],
      usage: {
        prompt_tokens: 9,
        completion_tokens: 4,
        total_tokens: 13,
        prompt_tokens_details: { cached_tokens: 2 },
        completion_tokens_details: { reasoning_tokens: 1 },
      },
    },
    "[DONE]",
  ));
  assert.deepEqual(choices.map((choice) => choice.text), ["a", "bc"]);
  assert.deepEqual(chunks.slice(-2).map((chunk) => chunk.finishReason), [
    "stop",
    "length",
  ]);
  assert.deepEqual(chunks.at(-1).usage, {
    inputTokens: 9,
    outputTokens: 4,
    totalTokens: 13,
    reasoningTokens: 1,
    cachedInputTokens: 2,
  });
});

Deno.test("Chat decoding counts reasoning that shows only in the total", () => {
  const usage = {
    prompt_tokens: 307,
    completion_tokens: 26,
    total_tokens: 560,
  };
  assert.equal(
    decodeBody(events({ ...delta({}, "stop"), x_groq: { usage } })).finish.usage
      .outputTokens,
    253,
  );
});

Deno.test("Chat decoding keeps reasoning details and call signatures for replay", () => {
  const detail = (more) =>
    delta({
      reasoning: more.text,
      reasoning_details: [{ type: "reasoning.text", index: 0, ...more }],
    });
  const extra_content = { google: { thought_signature: "g" } };
  const { reasoning, finish } = decodeBody(events(
    ...["a", "b", "c", "d"].map((text) => detail({ text })),
    detail({ signature: "s" }),
    delta(
      { tool_calls: [{ id: "a", function: { name: "f" }, extra_content }] },
      "stop",
    ),
  ));
  assert.equal(reasoning, "abcd");
  assert.deepEqual(finish.replay, {
    format: "openai-chat",
    parts: [
      {
        type: "opaque",
        value: {
          reasoning_details: [{
            type: "reasoning.text",
            index: 0,
            text: "abcd",
            signature: "s",
          }],
        },
      },
      { type: "call", extra: { extra_content } },
    ],
  });
});

for (const reason of ["error", "insufficient_system_resource"]) {
  Deno.test(`Chat decoding fails a reply that ends with ${reason}`, () => {
    const { error, finish } = decodeBody(
      events(delta({ content: "A" }, reason), "[DONE]"),
    );
    assert.deepEqual([error.code, error.retryable, finish], [
      "LLM_UNAVAILABLE",
      true,
      undefined,
    ]);
  });
}
