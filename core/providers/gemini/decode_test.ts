import assert from "node:assert/strict";
import { decodeBody, events } from "../../../tests/support/decode_body.ts";

const chunk = (parts, finishReason?) => ({
  candidates: [{ content: { parts }, finishReason }],
});
const partial = (...partialArgs) =>
  decodeBody(events(
    chunk([{ functionCall: { name: "f", willContinue: true } }]),
    ...partialArgs.map((arg) =>
      chunk([{ functionCall: { partialArgs: [arg], willContinue: true } }])
    ),
    chunk([{ functionCall: {} }], "STOP"),
  ));

Deno.test("Gemini decoding takes the latest usage, not the sum", () => {
  const { finish } = decodeBody(
    events(
      ...[2, 5, 7, 9].map((candidatesTokenCount) => ({
        ...chunk([{ text: "a" }], "STOP"),
        usageMetadata: { promptTokenCount: 8, candidatesTokenCount },
      })),
    ),
  );
  assert.deepEqual(finish.usage, {
    inputTokens: 8,
    outputTokens: 9,
    totalTokens: 17,
  });
});

Deno.test("Gemini decoding keeps each signature on the part that carried it", () => {
  const code = { executableCode: { code: "1" } };
  const { text, reasoning, calls, finish } = decodeBody(events(
    chunk([{ text: "hm", thought: true }, { text: "H" }]),
    chunk([{ text: "i" }, code]),
    chunk([{
      functionCall: { name: "f", args: { n: 1 } },
      thoughtSignature: "s",
    }, { functionCall: { name: "g", id: "b" } }]),
    chunk([{ text: "", thoughtSignature: "t" }], "STOP"),
  ));
  assert.deepEqual([text, reasoning, finish.finishReason], [
    "Hi",
    "hm",
    "tool-calls",
  ]);
  assert.deepEqual(calls.map(Object.values), [["ck_", "f", { n: 1 }], [
    "b",
    "g",
    {},
  ]]);
  assert.deepEqual(finish.replay.parts, [
    { type: "text", length: 2 },
    { type: "opaque", value: code },
    { type: "call", extra: { thoughtSignature: "s" } },
    { type: "call" },
    { type: "text", length: 0, extra: { thoughtSignature: "t" } },
  ]);
});

Deno.test("Gemini decoding joins arguments sent path by path", () => {
  const { calls } = partial(
    { jsonPath: "$.stops[0].city", stringValue: "Bos" },
    { jsonPath: "$.stops[0].city", stringValue: "ton" },
    { jsonPath: "$.stops[1]", numberValue: 0 },
    { jsonPath: "$['a.b']", boolValue: false },
    { jsonPath: "$.__proto__.x", nullValue: null },
  );
  assert.deepEqual(
    calls[0].arguments,
    JSON.parse(
      '{"stops":[{"city":"Boston"},0],"a.b":false,"__proto__":{"x":null}}',
    ),
  );
  assert.equal("x" in {}, false);
});

for (
  const jsonPath of ["$.a[4000000000]", "$" + ".a".repeat(99), "$.a[x", ""]
) {
  Deno.test(`Gemini decoding does not offer a call with the path "${jsonPath.slice(0, 20)}"`, () => {
    const { calls, finish } = partial({ jsonPath, numberValue: 1 });
    assert.deepEqual([calls, finish.invalidToolCalls.length], [[], 1]);
  });
}

for (
  const [reason, functionCall] of [
    ["MAX_TOKENS", { name: "f", willContinue: true }],
    ["MALFORMED_FUNCTION_CALL", { name: "f" }],
    ["SAFETY", { name: "f" }],
  ]
) {
  Deno.test(`Gemini decoding offers no call that ends in ${reason}`, () => {
    const { calls, finish } = decodeBody(
      events(chunk([{ functionCall }], reason)),
    );
    assert.deepEqual([calls, finish.rawFinishReason], [[], reason]);
  });
}

Deno.test("Gemini decoding reports a blocked prompt as filtered", () => {
  const { finish } = decodeBody(
    events({ promptFeedback: { blockReason: "OTHER" } }),
  );
  assert.equal(finish.finishReason, "content-filter");
});

Deno.test("Gemini decoding reads a stream sent as one array", () => {
  const body = JSON.stringify(
    [chunk([{ text: "H" }]), chunk([{ text: "i" }], "STOP")],
    null,
    2,
  );
  assert.equal(decodeBody(body).text, "Hi");
});

Deno.test("Gemini decoding throws an error sent as bare JSON between events", () => {
  const bare = JSON.stringify(
    { error: { code: 503, message: "Busy" } },
    null,
    2,
  );
  const { text, error } = decodeBody(
    `${events(chunk([{ text: "A" }], "STOP"))}${bare}\n${events("[DONE]")}`,
  );
  assert.deepEqual([text, error.message, error.retryable], ["A", "Busy", true]);
});
