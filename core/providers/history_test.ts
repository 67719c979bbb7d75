import assert from "node:assert/strict";
import * as fc from "fast-check";
import { getTextContent } from "../protocol/message.ts";
import { readConversation } from "../testing/wire/mod.ts";
import { encodeRequest } from "./encode_request.ts";

const FORMATS = ["openai-chat", "openai-responses", "anthropic", "gemini"];
const encode = (format, messages, more) =>
  JSON.parse(
    JSON.stringify(encodeRequest(format, "/", { messages, ...more }).body),
  );
const user = (content) => ({ role: "user", content });
const said = (content, more) => ({ role: "assistant", content, ...more });
const calls = (...ids) =>
  said("", { toolCalls: ids.map((id) => ({ id, name: "f", arguments: {} })) });
const results = (...ids) => ({
  role: "tool",
  content: "",
  toolResults: ids.map((id, i) => ({
    toolCallId: id,
    toolName: "f",
    result: `${id}:${i}`,
  })),
});

const OPAQUE = {
  "openai-chat": {
    reasoning_details: [{ type: "reasoning.encrypted", data: "x" }],
  },
  "openai-responses": {
    type: "reasoning",
    id: "rs",
    summary: [],
    encrypted_content: "x",
  },
  anthropic: { type: "thinking", thinking: "", signature: "x" },
  gemini: { text: "hm", thought: true, thoughtSignature: "x" },
};
const text = fc.array(
  fc.constantFrom("a", "b", " ", "\n", "😀", "\ud83d", "\\ud83d"),
  { maxLength: 4 },
)
  .map((pieces) => pieces.join(""));
const call = fc.record({
  id: fc.constantFrom(
    "",
    "call_0",
    "c10000000",
    "a|b",
    "a_b",
    "functions.f:0",
    "ck_1",
    "x".repeat(70),
    "__proto__",
  ),
  name: fc.constantFrom("f", "multi_tool_use.parallel", "made up", ""),
  arguments: fc.record({ q: text }),
});
const replay = fc.constantFrom(...FORMATS).chain((format) =>
  fc.record({
    format: fc.constant(format),
    parts: fc.array(
      fc.oneof(
        fc.record({ type: fc.constant("text"), length: fc.nat(4) }),
        fc.constant({ type: "call" }),
        fc.constant({ type: "opaque", value: OPAQUE[format] }),
      ),
      { maxLength: 4 },
    ),
  })
);
const exchange = fc.oneof(
  fc.record({ role: fc.constantFrom("user", "system"), content: text }).map((
    message,
  ) => [message]),
  fc.tuple(
    text,
    fc.array(call, { maxLength: 3 }),
    fc.option(replay, { nil: undefined }),
    text,
    fc.boolean(),
  )
    .map(([content, toolCalls, replay, outcome, failed]) => [
      said(content, { toolCalls, replay }),
      ...toolCalls.map(({ id, name }) => ({
        role: "tool",
        content: "",
        toolResults: [{
          toolCallId: id,
          toolName: name,
          [failed ? "error" : "result"]: outcome,
        }],
      })),
    ]),
);
const exchanges = fc.array(exchange, { maxLength: 6 });
const words = (messages) =>
  messages.filter((m) => m.role === "assistant").map(getTextContent).join("")
    .replace(/[^ab]/g, "");
const inputs = (messages) =>
  messages.flatMap((m) => m.toolCalls ?? []).map((c) =>
    c.arguments.q.toWellFormed()
  );

for (const format of FORMATS) {
  Deno.test(`any history is accepted as ${format}, with each word and call once`, async () => {
    await fc.assert(
      fc.property(exchanges, fc.boolean(), (turns, promptCache) => {
        const messages = turns.flat();
        const before = structuredClone(messages);
        const body = encode(format, messages, {
          system: "s",
          model: "claude-haiku-4-5",
          reasoning: { effort: "low" },
          promptCache,
        });
        const read = readConversation(format, body);
        assert.equal(read.problem, undefined);
        assert.equal(words(read.messages), words(messages));
        assert.deepEqual(inputs(read.messages), inputs(messages));
        JSON.stringify(body, (_, value) => {
          if (typeof value === "string") assert.ok(value.isWellFormed());
          return value;
        });
        assert.deepEqual(structuredClone(messages), before);
      }),
      { seed: 1, numRuns: 400 },
    );
  });

  Deno.test(`a reply leaves the ${format} prefix before it unchanged`, async () => {
    await fc.assert(
      fc.property(exchanges, (turns) => {
        const list = (messages) => {
          const body = encode(format, [user("q"), ...messages]);
          return body.messages ?? body.input ?? body.contents;
        };
        const before = list(turns.flat());
        const after = list([
          ...turns.flat(),
          calls("call_0"),
          results("call_0"),
        ]);
        assert.deepEqual(after.slice(0, before.length), before);
      }),
      { seed: 2, numRuns: 200 },
    );
  });

  Deno.test(`${format} gets results straight after their calls, in the calls' order`, () => {
    const { messages } = readConversation(
      format,
      encode(format, [
        user("q"),
        calls("a", "b"),
        results("b"),
        user("wait"),
        results("a"),
      ]),
    );
    assert.deepEqual(messages.map((m) => m.role), [
      "user",
      "assistant",
      "tool",
      "user",
    ]);
    assert.deepEqual(messages[2].toolResults.map((r) => r.result), [
      "a:0",
      "b:0",
    ]);
  });

  Deno.test(`${format} keeps an image that a tool returned`, () => {
    const image = { type: "image", data: "AAAA", mediaType: "image/png" };
    const read = readConversation(
      format,
      encode(format, [user("q"), calls("a"), {
        ...results("a"),
        content: [image],
      }]),
    );
    assert.equal(read.problem, undefined);
    assert.equal(read.messages[2].toolResults[0].result, "a:0");
    assert.deepEqual(read.messages.at(-1).content, [image]);
  });

  Deno.test(`${format} takes 30,000 messages whose calls all share an id`, () => {
    const messages = Array.from(
      { length: 10_000 },
      () => [user("q"), calls("a"), results("a")],
    ).flat();
    const read = readConversation(format, encode(format, messages));
    assert.equal(read.problem, undefined);
    assert.equal(read.messages.length, 30_000);
  });
}

const circular = {};
circular.self = circular;
const media = (part) => [user([{ type: "image", ...part }])];
for (
  const [what, messages, says] of [
    [
      "a call with no result",
      [user("q"), calls("a"), user("more")],
      /"a" has no result/,
    ],
    ["a result after the next reply", [
      user("q"),
      calls("a"),
      said("x"),
      results("a"),
    ], /"a" has no result/],
    ["a result with no call", [user("q"), results("a")], /messages\[1\].*"a"/],
    [
      "a second result",
      [user("q"), calls("a"), results("a", "a")],
      /messages\[2\].*"a"/,
    ],
    [
      "a tool message with no results",
      [{ role: "tool", content: "x" }],
      /toolResults/,
    ],
    ["no messages", [], /messages/],
    [
      "data with no media type",
      media({ data: "AAAA" }),
      /content\[0\].*mediaType/,
    ],
    [
      "both url and data",
      media({ data: "AAAA", url: "https://a.test/a" }),
      /one of url and data/,
    ],
    [
      "a data: URL that is not base64",
      media({ url: "data:image/png,x" }),
      /base64/,
    ],
    [
      "a text file that is not base64",
      media({ data: "not base64!", mediaType: "text/plain" }),
      /content\[0\]: its data is not valid base64/,
    ],
    ["an assistant's image", [
      said([{ type: "image", url: "https://a.test/a" }]),
    ], /only user and tool/],
    ["a circular result", [user("q"), calls("a"), {
      role: "tool",
      content: "",
      toolResults: [{ toolCallId: "a", result: circular }],
    }], /circular/],
  ]
) {
  Deno.test(`encodeRequest() refuses ${what}`, () => {
    for (const format of FORMATS) {
      assert.throws(() => encode(format, messages), {
        code: "INVALID_INPUT",
        message: says,
      });
    }
  });
}

Deno.test("parallel calls that share an id get their results in order", () => {
  const { messages } = encode("openai-chat", [
    user("q"),
    calls("a", "a"),
    results("a", "a"),
  ]);
  const ids = messages[1].tool_calls.map((call) => call.id);
  assert.notEqual(ids[0], ids[1]);
  assert.deepEqual(messages.slice(2).map((m) => [m.tool_call_id, m.content]), [[
    ids[0],
    "a:0",
  ], [ids[1], "a:1"]]);
});

Deno.test("leading system messages join the system text, and later ones stay in place", () => {
  const messages = [{ role: "system", content: "B" }, user("q"), {
    role: "system",
    content: "C",
  }];
  for (const format of FORMATS) {
    const read = readConversation(
      format,
      encode(format, messages, { system: "A" }),
    );
    assert.equal(read.system, "A\n\nB");
    assert.deepEqual(
      read.messages[1],
      format.startsWith("openai")
        ? { role: "system", content: "C" }
        : user("<system>\nC\n</system>"),
    );
  }
});

Deno.test("a text file is sent as its text", () => {
  const file = {
    type: "file",
    url: "data:text/csv;charset=utf-8;base64,w6ks5pel",
    filename: "a.csv",
  };
  for (const format of FORMATS) {
    const [{ content }] =
      readConversation(format, encode(format, [user([file])])).messages;
    assert.equal(content, '<file name="a.csv">\né,日\n</file>');
  }
});

Deno.test("an image is the same however its bytes and type are spelled", () => {
  for (const format of FORMATS) {
    const plain = encode(
      format,
      media({ data: "AAAABBBB", mediaType: "image/jpeg" }),
    );
    for (
      const part of [
        { url: "data:image/jpeg;base64,AAAABBBB" },
        { data: "data:image/jpeg;base64,AAAABBBB" },
        { data: "AAAA\r\nBBBB\n", mediaType: "IMAGE/JPG" },
        { type: "file", data: "AAAABBBB", mediaType: "image/jpeg" },
      ]
    ) assert.deepEqual(encode(format, media(part)), plain);
  }
});
