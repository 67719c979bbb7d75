import assert from "node:assert/strict";
import { decodeBody, events } from "../../../tests/support/decode_body.ts";

const event = (type, output_index, more) => ({
  type: `response.${type}`,
  output_index,
  ...more,
});
const added = (at, item) => event("output_item.added", at, { item });
const done = (at, item) => event("output_item.done", at, { item });
const completed = (...output) => ({
  type: "response.completed",
  response: { status: "completed", output },
});
const call = {
  type: "function_call",
  id: "fc",
  call_id: "c",
  name: "f",
  arguments: '{"n":4}',
};
const opened = added(0, { ...call, arguments: "" });
const piece = (delta, at = 0) =>
  event("function_call_arguments.delta", at, { delta });
const message = {
  type: "message",
  content: [{ type: "output_text", text: "Hi" }],
};

for (
  const [kind, payloads] of Object.entries({
    "only in its done events": [
      opened,
      event("function_call_arguments.done", 0, { arguments: call.arguments }),
      done(0, call),
      completed(call),
    ],
    "in deltas and again when done": [
      opened,
      piece('{"n"'),
      piece(":4}"),
      done(0, call),
      completed(call),
    ],
    "partly in deltas": [opened, piece('{"n"'), done(0, call), completed()],
    "in deltas with no place": [
      opened,
      piece(call.arguments, null),
      completed(),
    ],
    "only in the last event": [completed(call)],
    "with no name when done": [
      opened,
      done(0, { ...call, name: "" }),
      completed(),
    ],
    "at another place in the last event": [
      added(3, call),
      done(3, call),
      completed(call),
    ],
  })
) {
  Deno.test(`Responses decoding gives one call when it comes ${kind}`, () => {
    const { calls, chunks, finish } = decodeBody(events(...payloads));
    assert.deepEqual(calls, [{ id: "c", name: "f", arguments: { n: 4 } }]);
    assert.equal(
      chunks.map((chunk) => chunk.delta?.arguments).join(""),
      call.arguments,
    );
    assert.deepEqual([finish.finishReason, finish.invalidToolCalls], [
      "tool-calls",
      undefined,
    ]);
  });
}

for (
  const [kind, payloads] of Object.entries({
    "in deltas": [
      event("output_text.delta", 0, { delta: "Hi" }),
      done(0, message),
      completed(message),
    ],
    "in deltas with no place": [
      event("output_text.delta", undefined, { delta: "Hi" }),
      done(0, message),
      completed(message),
    ],
    "only in its item": [done(0, message), completed(message)],
    "only in the last event": [completed(message)],
  })
) {
  Deno.test(`Responses decoding gives text once when it comes ${kind}`, () => {
    assert.equal(decodeBody(events(...payloads)).text, "Hi");
  });
}

Deno.test("Responses decoding does not give one call the arguments of the next", () => {
  const other = { ...call, id: "fd", call_id: "d", arguments: '{"n":5}' };
  const { calls } = decodeBody(
    events(
      done(0, call),
      event("function_call_arguments.done", 1, { arguments: other.arguments }),
      done(1, other),
      completed(),
    ),
  );
  assert.deepEqual(calls.map((call) => call.arguments.n), [4, 5]);
});

Deno.test("Responses decoding keeps apart calls that share a place", () => {
  const other = { ...call, id: "fd", call_id: "d" };
  const { calls } = decodeBody(
    events(
      opened,
      done(0, call),
      added(0, other),
      done(0, other),
      completed(call, other),
    ),
  );
  assert.deepEqual(calls.map(({ id }) => id), ["c", "d"]);
});

Deno.test("Responses decoding keeps encrypted reasoning and phases, streamed or whole", () => {
  const thought = {
    type: "reasoning",
    id: "r",
    summary: [{ text: "hm" }],
    encrypted_content: "x",
  };
  const said = { ...message, phase: "commentary" };
  for (
    const body of [
      JSON.stringify({
        object: "response",
        status: "completed",
        output: [thought, said, call],
      }),
      events(
        event("reasoning_summary_text.delta", 0, { delta: "hm" }),
        done(0, thought),
        added(1, said),
        event("output_text.delta", 1, { delta: "Hi" }),
        done(1, said),
        done(2, call),
        completed({ ...thought, encrypted_content: "y" }, said, call),
      ),
    ]
  ) {
    const { reasoning, finish } = decodeBody(body);
    assert.equal(reasoning, "hm");
    assert.deepEqual(finish.replay.parts, [{ type: "opaque", value: thought }, {
      type: "text",
      length: 2,
      extra: { phase: "commentary" },
    }, { type: "call" }]);
  }
});

Deno.test("Responses decoding does not offer a call of an incomplete item", () => {
  const { calls, finish } = decodeBody(
    events({
      type: "response.incomplete",
      response: {
        incomplete_details: { reason: "max_output_tokens" },
        output: [{ ...call, status: "incomplete" }],
      },
    }),
  );
  assert.deepEqual([calls, finish.finishReason], [[], "length"]);
});

for (
  const [kind, payload, code] of [
    ["a flat error event", {
      type: "error",
      code: "rate_limit_exceeded",
      message: "m",
    }, "LLM_RATE_LIMITED"],
    ["a failed response", {
      type: "response.failed",
      response: { error: { code: "server_error", message: "m" } },
    }, "LLM_UNAVAILABLE"],
    ["a response that is still queued", {
      object: "response",
      status: "queued",
      output: [],
    }, "LLM_INVALID_RESPONSE"],
  ]
) {
  Deno.test(`Responses decoding fails on ${kind}`, () => {
    assert.equal(decodeBody(events(payload)).error.code, code);
  });
}
