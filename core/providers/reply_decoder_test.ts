import assert from "node:assert/strict";
import * as fc from "fast-check";
import { decodeBody, events } from "../../tests/support/decode_body.ts";
import { ReplyDecoder } from "./reply_decoder.ts";

const chat = (content, finish_reason?) => ({
  choices: [{ delta: { content }, finish_reason }],
});
const encode = (text) => new TextEncoder().encode(text);

/** For each format, the payloads of a reply with reasoning, the given words and a call. */
const REPLIES = {
  chat: (words) => [
    {
      choices: [{
        index: 0,
        delta: { reasoning_details: [{ type: "reasoning.text", text: "hm" }] },
      }],
    },
    ...words.map((word, n) => ({ id: `c${n}`, ...chat(word) })),
    ...["{", '"n"', ":", "1}"].map((piece) => ({
      choices: [{
        delta: {
          tool_calls: [{
            index: 0,
            id: "a",
            function: { name: "f", arguments: piece },
          }],
        },
      }],
    })),
    {
      ...chat("", "stop"),
      usage: { prompt_tokens: 1, prompt_tokens_details: { cached_tokens: 1 } },
    },
  ],
  responses: (words) => [
    {
      type: "response.output_item.done",
      output_index: 0,
      item: {
        type: "reasoning",
        summary: [{ text: "hm" }],
        encrypted_content: "x",
      },
    },
    ...words.map((delta, sequence_number) => ({
      type: "response.output_text.delta",
      output_index: 1,
      delta,
      sequence_number,
    })),
    {
      type: "response.output_item.added",
      output_index: 2,
      item: { type: "function_call", call_id: "a", name: "f" },
    },
    {
      type: "response.function_call_arguments.delta",
      output_index: 2,
      delta: '{"n":1}',
    },
    {
      type: "response.completed",
      response: {
        status: "completed",
        output: [{
          type: "function_call",
          call_id: "a",
          name: "f",
          arguments: '{"n":1}',
        }],
      },
    },
  ],
  anthropic: (words) => [
    {
      type: "message_start",
      message: {
        content: [{ type: "thinking", thinking: "hm", signature: "s" }],
        usage: { input_tokens: 1 },
      },
    },
    ...words.map((text) => ({
      type: "content_block_delta",
      index: 1,
      delta: { type: "text_delta", text },
    })),
    {
      type: "content_block_start",
      index: 2,
      content_block: { type: "tool_use", id: "a", name: "f", input: {} },
    },
    {
      type: "content_block_delta",
      index: 2,
      delta: { partial_json: '{"n":1}' },
    },
    { type: "message_delta", delta: { stop_reason: "tool_use" } },
  ],
  gemini: (words) => [
    ...["h", "m"].map((text) => ({
      candidates: [{
        content: { parts: [{ text, thought: true, thoughtSignature: text }] },
      }],
    })),
    ...words.map((text, n) => ({
      candidates: [{
        index: 0,
        content: { parts: [{ text }, { executableCode: { code: text } }] },
      }],
      usageMetadata: { candidatesTokenCount: n },
    })),
    {
      candidates: [{
        content: {
          parts: [{
            functionCall: {
              id: "a",
              name: "f",
              partialArgs: [{ jsonPath: "$.n", numberValue: 1 }],
            },
          }],
        },
        finishReason: "STOP",
      }],
    },
  ],
  cognikit: (words) => [
    { type: "reasoning-delta", reasoningDelta: "hm" },
    ...words.map((textDelta) => ({ type: "text-delta", textDelta })),
    { type: "tool-call-delta", delta: { id: "a", name: "f", arguments: "{" } },
    {
      type: "tool-call",
      toolCall: { id: "a", name: "f", arguments: { n: 1 } },
    },
    {
      type: "finish",
      finishReason: "stop",
      reasoning: [{ text: "hm" }],
      replay: { parts: [{}] },
      usage: { totalTokens: 1 },
    },
  ],
};

/** Every copy of `value` that has one node replaced. */
function* mutations(value, replacement) {
  yield replacement;
  if (typeof value !== "object" || !value) return;
  for (const key of Object.keys(value)) {
    for (const child of mutations(value[key], replacement)) {
      yield Object.assign(structuredClone(value), { [key]: child });
    }
  }
}

for (const [format, reply] of Object.entries(REPLIES)) {
  Deno.test(`ReplyDecoder gives the same ${format} chunks for any split, with or without the shortcut`, async () => {
    await fc.assert(
      fc.property(
        fc.array(fc.string({ unit: "binary" })),
        fc.array(fc.noBias(fc.nat(2500)), { maxLength: 99, size: "max" }),
        fc.constantFrom("\n", "\r\n", "\r"),
        (words, cuts, eol) => {
          const body = events(...reply(words));
          const got = decodeBody(body.replaceAll("\n", eol), cuts);
          assert.deepEqual([got.text, got.reasoning, got.calls], [
            words.join(""),
            "hm",
            [{ id: "a", name: "f", arguments: { n: 1 } }],
          ]);
          // No learned shape allows a tab there.
          assert.deepEqual(
            got.chunks,
            decodeBody(body.replace(/^data: /gm, "data: \t")).chunks,
          );
        },
      ),
      { seed: 1, numRuns: 200 },
    );
  });

  Deno.test(`ReplyDecoder never finishes a ${format} reply that is cut, at any byte`, () => {
    const body = events(...reply(["Hel", "lo"])).trimEnd();
    for (let length = body.indexOf("\n"); length < body.length; length++) {
      const { error, finish } = decodeBody(body.slice(0, length));
      assert.deepEqual([error?.code, error?.retryable, finish], [
        "LLM_STREAM_TRUNCATED",
        true,
        undefined,
      ]);
    }
  });

  Deno.test(`ReplyDecoder gives well-typed chunks or a coded error for any wrong ${format} field`, () => {
    const deep = "[".repeat(20_000) + "]".repeat(20_000);
    const hostile = [null, true, -1, 1e12, "", "__proto__", [], [null], [[]], {
      toString: 1,
      valueOf: 1,
    }, "DEEP"];
    for (const replacement of hostile) {
      for (
        const payloads of [...mutations(reply(["a", "b", "c"]), replacement)]
          .slice(1)
      ) {
        const { chunks, error, finish } = decodeBody(
          events(...payloads).replace('"DEEP"', deep),
        );
        assert.ok(error || finish);
        for (const chunk of chunks) {
          const { id = "", name = "" } = chunk.toolCall ?? chunk.delta ?? {};
          for (
            const text of [
              id,
              name,
              chunk.textDelta ?? "",
              chunk.reasoningDelta ?? "",
            ]
          ) assert.equal(typeof text, "string");
          for (const count of Object.values(chunk.usage ?? {})) {
            assert.ok(count >= 0);
          }
        }
      }
    }
  });
}

Deno.test("ReplyDecoder takes text followed by [DONE] alone, or by a reason alone, as whole", () => {
  for (const last of ["[DONE]", chat("", "stop")]) {
    assert.equal(
      decodeBody(events(chat("Hel"), last)).finish.finishReason,
      "stop",
    );
  }
});

Deno.test("ReplyDecoder reports a cut while any choice is unfinished, and keeps the text", () => {
  const { text, error } = decodeBody(
    events(chat("Hel", "stop"), { choices: [{ index: 1, delta: {} }] }),
  );
  assert.deepEqual([text, error.code], ["Hel", "LLM_STREAM_TRUNCATED"]);
});

Deno.test("ReplyDecoder is done at a terminal event, and ignores what follows", () => {
  const types = [];
  const decoder = new ReplyDecoder((chunk) => types.push(chunk.type));
  decoder.push(encode(events(chat("A"), "[DONE]", chat("B"), "{oops")));
  assert.ok(decoder.done);
  decoder.end();
  assert.deepEqual(types, ["text-delta", "finish"]);
});

Deno.test("ReplyDecoder fails on an error between comments and [DONE]", () => {
  const { chunks, error } = decodeBody(
    ": a\n: b\n\n" +
      events(chat("A"), {
        choices: [],
        error: { code: 502, message: "upstream" },
      }, "[DONE]"),
  );
  assert.deepEqual(chunks, [{ type: "text-delta", textDelta: "A" }]);
  assert.deepEqual([error.message, error.retryable, error.status], [
    "upstream",
    true,
    undefined,
  ]);
});

Deno.test("ReplyDecoder fails on errors framed in other ways", () => {
  for (
    const tail of [
      "event: error\ndata: No\n\n",
      'error: {"message":"No"}\n\n',
      '{"error":"No"}',
      events([{ error: { message: "No" } }]),
    ]
  ) {
    assert.equal(
      decodeBody(events(chat("A", "stop")) + tail).error.message,
      "No",
    );
  }
});

Deno.test("ReplyDecoder takes an empty error field for no error", () => {
  for (const error of [null, "", {}, { code: 0, message: "" }]) {
    assert.ifError(decodeBody(events({ ...chat("A", "stop"), error })).error);
  }
});

Deno.test("ReplyDecoder fails on a broken event rather than lose its words", () => {
  const { error } = decodeBody(
    events(chat("A"), '{"choices":[{', chat("C", "stop")),
  );
  assert.equal(error.code, "LLM_INVALID_RESPONSE");
});

for (
  const body of [
    "<!DOCTYPE html>\n<p>Log in</p>",
    "",
    "OK",
    "<script>\n{\nerror: f,\ndata: {a: 1}\n}\n</script>",
    '{"ok":true}',
    '{"choices":[]}',
    "[]",
    "data: [DONE]",
    '{"message":{"content":"a"},"done":false}',
  ]
) {
  Deno.test(`ReplyDecoder names the content type and start of the body ${JSON.stringify(body)}`, () => {
    const { error, chunks } = decodeBody(body, [3], {
      contentType: "text/html",
    });
    assert.deepEqual([error.code, chunks], ["LLM_INVALID_RESPONSE", []]);
    assert.ok(error.message.includes("text/html"));
    assert.ok(error.message.endsWith(JSON.stringify(body)));
  });
}

Deno.test("ReplyDecoder goes by the body and not by its content type", () => {
  const whole = JSON.stringify(
    { choices: [{ message: { content: "Hi" } }] },
    null,
    2,
  );
  for (
    const [body, contentType] of [[
      events(chat("Hi", "stop")),
      "application/json",
    ], [
      `\uFEFF\n \n${whole.replaceAll("\n", "\r\n\r\n")}`,
      "text/event-stream",
    ]]
  ) {
    const { text, error } = decodeBody(body, [], { contentType });
    assert.deepEqual([text, error], ["Hi", undefined]);
  }
  assert.equal(
    decodeBody(whole.slice(0, -3)).error.code,
    "LLM_STREAM_TRUNCATED",
  );
});

Deno.test("ReplyDecoder counts work as progress, and keep-alives as none", () => {
  const progress = (...payloads) =>
    decodeBody(`: hi\n\n${events(...payloads)}`).decoder.progress;
  assert.equal(progress("", "ping", {}, chat(""), { choices: [] }), 0);
  assert.equal(
    progress({ type: "message_start" }, { type: "ping" }, {
      type: "content_block_delta",
      delta: { text: "" },
    }),
    0,
  );
  assert.equal(
    progress({ type: "response.in_progress" }, { type: "keepalive" }),
    0,
  );
  assert.equal(
    progress({ candidates: [{ content: { parts: [{ text: "" }] } }] }),
    0,
  );
  assert.ok(
    progress({ type: "response.web_search_call.searching", output_index: 0 }),
  );
  assert.ok(
    progress({
      type: "content_block_start",
      content_block: { type: "server_tool_use" },
    }),
  );
});

for (
  const [kind, body, options] of [
    ["a body past maxReplyBytes", events(...Array(99).fill(chat("b"))), {
      maxReplyBytes: 500,
    }],
    ["bare JSON past maxEventBytes", "{\n" + '"a":1,\n'.repeat(99), {
      maxEventBytes: 500,
    }],
    ["a huge choice index", events({ choices: [{ index: 2 ** 32 }] })],
    [
      "endless calls",
      events({
        choices: [{
          delta: {
            tool_calls: Array.from(
              { length: 5000 },
              (_, index) => ({ index, function: { name: "f" } }),
            ),
          },
        }],
      }),
    ],
  ]
) {
  Deno.test(`ReplyDecoder refuses ${kind}, after the text ahead of it`, () => {
    const { text, error } = decodeBody(events(chat("a")) + body, [], options);
    assert.deepEqual([text[0], error.code], ["a", "LLM_RESPONSE_TOO_LARGE"]);
  });
}

Deno.test("ReplyDecoder lets an exception from emit through unchanged", () => {
  const thrown = new SyntaxError("mine");
  const decoder = new ReplyDecoder(() => {
    throw thrown;
  });
  assert.throws(
    () => decoder.push(encode(events(chat("A")))),
    (error) => error === thrown,
  );
});

Deno.test("ReplyDecoder fails on an error in plain words, even before [DONE]", () => {
  const { error, text } = decodeBody(
    events(chat("A"), "ping", "[ERROR] upstream", "[DONE]"),
  );
  assert.deepEqual([error.message, text], ["[ERROR] upstream", "A"]);
});

Deno.test("ReplyDecoder takes no other object named message for a reply", () => {
  const { error } = decodeBody('{"message":{"detail":"Forbidden"}}');
  assert.equal(error.code, "LLM_INVALID_RESPONSE");
  assert.match(error.message, /Forbidden/);
});

Deno.test("ReplyDecoder holds an event of a learned shape to maxEventBytes", () => {
  const { error, text } = decodeBody(
    events(...[..."abcd", "x".repeat(99)].map((word) => chat(word))),
    [],
    { maxEventBytes: 99 },
  );
  assert.deepEqual([error.code, text], ["LLM_RESPONSE_TOO_LARGE", "abcd"]);
});

const MANY = Array(700_000).fill(0);
const geminiPart = (part) => ({ candidates: [{ content: { parts: [part] } }] });
const chatCall = (call) => ({ choices: [{ delta: { tool_calls: [call] } }] });

for (
  const [what, payloadAt] of Object.entries({
    "whole calls": () => ({
      type: "tool-call",
      toolCall: { name: "f", arguments: { MANY } },
    }),
    "streamed calls": (index) =>
      chatCall({
        index,
        id: `c${index}`,
        function: { name: "f", arguments: { MANY } },
      }),
    "invalid calls": () => ({
      type: "finish",
      finishReason: "tool-calls",
      invalidToolCalls: MANY.slice(0, 175_000),
    }),
    "blocks kept for replay": () => geminiPart({ MANY }),
    "paths into arguments": (n) =>
      geminiPart(
        n < 2 ? { zeros: Array(999_990).fill(0) } : {
          functionCall: {
            name: "f",
            willContinue: true,
            partialArgs: [{ jsonPath: `$${".a".repeat(60)}` }],
          },
        },
      ),
  })
) {
  Deno.test(`a reply is refused once its ${what} pass two million values`, () => {
    const { error } = decodeBody(events(...[0, 1, 2].map(payloadAt), "[DONE]"));
    assert.match(error.message, /2000000 values/);
  });
}
