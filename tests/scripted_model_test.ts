import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { runChat } from "../core/chat/run_chat.ts";
import { faults, scriptedModel } from "../core/testing/mod.ts";
import { serveModel } from "../server/cli/serve_model.ts";

const PATHS = {
  "openai-chat": "/chat/completions",
  "openai-responses": "/responses",
  anthropic: "/messages",
  gemini: "/models/scripted:streamGenerateContent",
  cognikit: "/chat",
};
const hi = { role: "user", content: "Hi" };
const oslo = { city: "Oslo" };
const usage = {
  inputTokens: 30,
  outputTokens: 12,
  totalTokens: 42,
  cachedInputTokens: 20,
  reasoningTokens: 5,
};
const TURN = {
  reasoning: "Hm.",
  text: ["On ", "it"],
  toolCalls: [{ id: "call_a", name: "weather", arguments: oslo }],
  usage,
};

const chat = (model, format, options) =>
  runChat({
    api: model.provider.baseUrl + PATHS[format],
    fetch: model.fetch,
    messages: [hi],
    retry: false,
    ...options,
  });
const post = (model, format, body, signal) =>
  model.fetch(model.provider.baseUrl + PATHS[format], {
    method: "POST",
    body: JSON.stringify(body),
    signal,
  });

async function served(model, use) {
  const server = await serveModel(model);
  try {
    await use(server.baseUrl);
  } finally {
    await server.close();
  }
}

// Each SDK reads a reply, answers its call with the turn as the SDK rebuilt it, and gives what it read.
const SDKS = {
  async "openai-chat"(baseURL, stream) {
    const { completions } =
      new OpenAI({ apiKey: "k", baseURL, maxRetries: 0 }).chat;
    const ask = (...messages) =>
      stream
        ? completions.stream({
          model: "m",
          messages,
          stream_options: { include_usage: true },
        }).finalChatCompletion()
        : completions.create({ model: "m", messages });
    const { choices: [{ message }], usage } = await ask(hi);
    const [call] = message.tool_calls;
    await ask(hi, message, {
      role: "tool",
      tool_call_id: call.id,
      content: "3",
    });
    return [
      message.content,
      message.reasoning_content,
      JSON.parse(call.function.arguments),
      usage.total_tokens,
    ];
  },
  async "openai-responses"(baseURL, stream) {
    const { responses } = new OpenAI({ apiKey: "k", baseURL, maxRetries: 0 });
    const ask = (...input) =>
      stream
        ? responses.stream({ model: "m", input }).finalResponse()
        : responses.create({ model: "m", input });
    const { output, usage } = await ask(hi);
    const [thought, message, call] = output;
    await ask(hi, ...output, {
      type: "function_call_output",
      call_id: call.call_id,
      output: "3",
    });
    return [
      message.content[0].text,
      thought.summary[0].text,
      JSON.parse(call.arguments),
      usage.total_tokens,
    ];
  },
  async anthropic(url, stream) {
    const client = new Anthropic({
      apiKey: "k",
      baseURL: new URL(url).origin,
      maxRetries: 0,
    });
    const ask = (...messages) =>
      stream
        ? client.messages.stream({ model: "m", max_tokens: 9, messages })
          .finalMessage()
        : client.messages.create({ model: "m", max_tokens: 9, messages });
    const { content, usage } = await ask(hi);
    const [thought, text, call] = content;
    await ask(hi, { role: "assistant", content }, {
      role: "user",
      content: [{ type: "tool_result", tool_use_id: call.id, content: "3" }],
    });
    return [
      text.text,
      thought.thinking,
      call.input,
      usage.input_tokens + usage.cache_read_input_tokens + usage.output_tokens,
    ];
  },
  async gemini(baseUrl, stream) {
    const { models } = new GoogleGenAI({
      apiKey: "k",
      httpOptions: { baseUrl, retryOptions: { attempts: 1 } },
    });
    const ask = async (...contents) =>
      stream
        ? Array.fromAsync(
          await models.generateContentStream({ model: "m", contents }),
        )
        : [await models.generateContent({ model: "m", contents })];
    const opening = { role: "user", parts: [{ text: "Hi" }] };
    const chunks = await ask(opening);
    const parts = chunks.flatMap((chunk) => chunk.candidates[0].content.parts);
    const { id, name, args } =
      parts.find((part) => part.functionCall).functionCall;
    await ask(opening, { role: "model", parts }, {
      role: "user",
      parts: [{ functionResponse: { id, name, response: { output: "3" } } }],
    });
    return [
      parts.slice(1).map((part) => part.text).join(""),
      parts[0].text,
      args,
      chunks.at(-1).usageMetadata.totalTokenCount,
    ];
  },
};

for (const [format, viaSdk] of Object.entries(SDKS)) {
  for (const stream of [true, false]) {
    Deno.test(`the vendor's SDK holds a tool conversation in ${format}, stream: ${stream}`, async () => {
      const model = scriptedModel([TURN, "Cold"]);
      await served(model, async (url) => {
        assert.deepEqual(await viaSdk(url, stream), ["On it", "Hm.", oslo, 42]);
      });
      assert.deepEqual(model.requests[1].messages[2].toolResults, [{
        toolCallId: "call_a",
        toolName: "weather",
        result: "3",
      }]);
    });
  }

  Deno.test(`the vendor's SDK sees scripted errors in ${format}`, async () => {
    const model = scriptedModel([
      faults.status(429, { message: "Slow down" }),
      { text: "Hel", fault: faults.errorEvent({ message: "Too busy" }) },
    ]);
    await served(model, async (url) => {
      await assert.rejects(viaSdk(url, true), {
        status: 429,
        message: /Slow down/,
      });
      await assert.rejects(viaSdk(url, true), /Too busy/);
    });
  });
}

for (const format of Object.keys(PATHS)) {
  for (const stream of [true, false]) {
    Deno.test(`a turn in ${format} comes back whole and is accepted by every format, stream: ${stream}`, async () => {
      const model = scriptedModel(({ messages }) =>
        messages.length === 1 ? TURN : { text: "Cold", usage: null }
      );
      const reply = await chat(model, format, { stream }).done;
      assert.equal(reply.finishReason, "tool-calls");
      assert.equal(reply.message.reasoning[0].text, "Hm.");
      assert.deepEqual(reply.usage, usage);

      const toolResults = [{
        toolCallId: "call_a",
        toolName: "weather",
        error: "Offline",
      }];
      const messages = [hi, reply.message, {
        role: "tool",
        content: "",
        toolResults,
      }];
      for (const next of Object.keys(PATHS)) {
        const last = await chat(model, next, {
          stream,
          messages,
          system: "Be brief.",
          tools: [{ name: "weather" }],
        }).done;
        assert.deepEqual([last.message.content, last.usage], [
          "Cold",
          undefined,
        ]);
        const seen = model.requests.at(-1);
        assert.deepEqual([seen.format, seen.system, seen.tools], [
          next,
          "Be brief.",
          ["weather"],
        ]);
        assert.equal(seen.messages[1].content, "On it");
        assert.deepEqual(seen.messages[1].toolCalls, TURN.toolCalls);
        assert.deepEqual(seen.messages[2], messages[2]);
        assert.equal(seen.signal.aborted, false);
      }
      assert.deepEqual(model.usage, usage);
    });

    Deno.test(`each fault in ${format} fails the call with its code, stream: ${stream}`, async () => {
      for (
        const [fault, expected] of [
          [faults.status(429, { retryAfterMs: 1500 }), {
            code: "LLM_RATE_LIMITED",
            retryAfter: 1500,
          }],
          [faults.status(500), { code: "LLM_UNAVAILABLE", status: 500 }],
          [faults.cut(), { code: "LLM_STREAM_TRUNCATED" }],
          [faults.cut({ clean: true }), { code: "LLM_STREAM_TRUNCATED" }],
          [faults.errorEvent({ message: "Too busy" }), {
            code: "LLM_UNAVAILABLE",
            message: /Too busy/,
          }],
          [faults.html(), { code: "LLM_INVALID_RESPONSE" }],
          [faults.network(), { code: "LLM_UNAVAILABLE" }],
        ]
      ) {
        const model = scriptedModel([{ text: "Hel", fault }]);
        await assert.rejects(chat(model, format, { stream }).done, expected);
      }
      for (
        const hang of [{}, { pings: true, pingMs: 1 }, { beforeHeaders: true }]
      ) {
        const model = scriptedModel([faults.hang(hang)]);
        await assert.rejects(
          chat(model, format, { stream, timeout: 10 }).done,
          { code: "LLM_TIMEOUT" },
        );
      }
    });
  }

  Deno.test(`a call with broken arguments is not runnable in ${format}`, async () => {
    const model = scriptedModel([{
      toolCalls: [{ name: "f", arguments: '{"a":' }],
      finishReason: "length",
    }]);
    const { message, invalidToolCalls, finishReason } = await chat(
      model,
      format,
    ).done;
    assert.deepEqual([
      message.toolCalls ?? [],
      invalidToolCalls.length,
      finishReason,
    ], [[], 1, "length"]);
  });
}

const call = (id) => ({
  id,
  type: "function",
  function: { name: "f", arguments: "{}" },
});
const calling = (...ids) => ({ role: "assistant", tool_calls: ids.map(call) });
const result = (id) => ({ role: "tool", tool_call_id: id, content: "1" });
const claude = (...content) => ({ role: "assistant", content });
const use = (id) => ({ type: "tool_use", id, name: "f", input: {} });
const used = (id) => ({
  role: "user",
  content: [{ type: "tool_result", tool_use_id: id }],
});
const asks = { role: "user", parts: [{ text: "Hi" }] };
const fn = { functionCall: { name: "f" }, thoughtSignature: "s" };
const answered = {
  role: "user",
  parts: [{ functionResponse: { name: "f", response: {} } }],
};

for (
  const [format, what, list, says] of [
    ["openai-chat", "a call with no result", [hi, calling("a")], /no result/],
    [
      "openai-chat",
      "a late result",
      [hi, calling("a"), hi, result("a")],
      /no result directly/,
    ],
    [
      "openai-chat",
      "two results",
      [hi, calling("a"), result("a"), result("a")],
      /no unanswered/,
    ],
    ["openai-chat", "a repeated id", [
      hi,
      calling("a"),
      result("a"),
      calling("a"),
      result("a"),
    ], /twice/],
    ["openai-chat", "a long id", [
      hi,
      calling("a".repeat(41)),
      result("a".repeat(41)),
    ], /does not match/],
    [
      "openai-chat",
      "a body of another shape",
      7,
      /not in the openai-chat format/,
    ],
    ["openai-responses", "a result with no call", [hi, {
      type: "function_call_output",
      call_id: "a",
      output: "",
    }], /no unanswered/],
    ["openai-responses", "reasoning that led nowhere", [hi, {
      type: "reasoning",
      summary: [],
      encrypted_content: "e",
    }, hi], /reasoning item/],
    ["anthropic", "empty content", [{ role: "user", content: " " }], /empty/],
    [
      "anthropic",
      "a malformed id",
      [hi, claude(use("a|b")), used("a|b")],
      /does not match/,
    ],
    ["anthropic", "a last turn of its own", [
      hi,
      claude({ type: "text", text: "a" }),
    ], /end with a user/],
    ["gemini", "a last turn of its own", [asks, {
      role: "model",
      parts: [{ text: "a" }],
    }], /end with a user/],
    ["gemini", "too few results", [
      asks,
      { role: "model", parts: [fn, fn] },
      answered,
    ], /as many parts/],
    ["gemini", "an unsigned call", [asks, {
      role: "model",
      parts: [{ functionCall: { name: "f" } }],
    }, answered], /thoughtSignature/],
  ]
) {
  Deno.test(`in ${format}, the model refuses ${what} and keeps its reply`, async () => {
    const model = scriptedModel(["Hello"]);
    const response = await post(model, format, {
      messages: list,
      input: list,
      contents: list,
      max_tokens: 1,
    });
    assert.equal(response.status, 400);
    assert.match((await response.json()).error.message, says);
    assert.equal(model.refused.length, 1);
    assert.equal((await chat(model, format).done).message.content, "Hello");
  });
}

Deno.test("the model refuses thinking whose text or signature was altered", async () => {
  const model = scriptedModel(() => ({ reasoning: "Hm.", text: "Yes" }));
  const [{ signature }] =
    (await chat(model, "anthropic").done).message.reasoning;
  const replay = (text, signature) =>
    chat(model, "anthropic", {
      messages: [hi, {
        role: "assistant",
        content: "Yes",
        reasoning: [{ text, signature }],
      }, hi],
    }).done;
  await replay("Hm.", signature);
  await assert.rejects(replay("Hm", signature), /altered/);
  await assert.rejects(replay("Hm.", signature.slice(1)), /altered/);
  await assert.rejects(replay("Hm.", signature.slice(0, -1)), /altered/);
});

Deno.test("a script that runs out or throws fails the call, unretried", async () => {
  for (
    const [script, message] of [[[], /ran out after 0 replies/], [
      () => assert.fail("Wrong prompt"),
      /Wrong prompt/,
    ]]
  ) {
    const model = scriptedModel(script);
    await assert.rejects(
      chat(model, "openai-chat", { retry: undefined }).done,
      { message, retryable: false },
    );
    assert.equal(model.requests.length, 1);
  }
});

Deno.test("a string is sent word by word when it has a delay", async () => {
  const deltas = [];
  await chat(
    scriptedModel([{ text: "One  two three", delayMs: 1 }]),
    "gemini",
    {
      onChunk: (chunk) => chunk.textDelta && deltas.push(chunk.textDelta),
    },
  ).done;
  assert.deepEqual(deltas, ["One  ", "two ", "three"]);
});

Deno.test("a finished reply leaves no listener on the caller's signal", async () => {
  const { signal } = new AbortController();
  const model = scriptedModel([
    "Hello",
    faults.status(500),
    faults.cut({ clean: true }),
  ]);
  for (let i = 0; i < 4; i++) {
    await (await post(model, "openai-chat", { messages: [hi] }, signal)).text();
  }
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

Deno.test("hanging up on a held stream aborts request.signal, in process and over a socket", async () => {
  const model = scriptedModel(({ signal }) => ({
    text: async function* () {
      yield "Par";
      if (!signal.aborted) await once(signal, "abort");
    }(),
  }));
  await served(model, async (url) => {
    for (const route of [{}, { api: `${url}/messages`, fetch: undefined }]) {
      const call = chat(model, "anthropic", {
        ...route,
        onChunk: (chunk) => chunk.textDelta && call.abort(),
      });
      assert.equal((await call.done).message.content, "Par");
      const { signal } = model.requests.at(-1);
      if (!signal.aborted) await once(signal, "abort");
    }
  });
});

Deno.test("a served model breaks the socket for a cut, after its text, and for a network fault", async () => {
  const model = scriptedModel([
    { text: "Hel", fault: faults.cut() },
    faults.network(),
  ]);
  await served(model, async (url) => {
    const send = () =>
      fetch(`${url}/chat`, {
        method: "POST",
        body: JSON.stringify({ messages: [hi], stream: true }),
      });
    const reader = (await send()).body.getReader();
    assert.match(new TextDecoder().decode((await reader.read()).value), /Hel/);
    await assert.rejects(reader.read(), TypeError);
    await assert.rejects(send(), TypeError);
  });
});
