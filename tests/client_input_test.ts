// Wrong options, and keys that must stay out of errors and logs.
import assert from "node:assert/strict";
import { format, inspect } from "node:util";
import {
  authMiddleware,
  collectStreamChunks,
  debugMiddleware,
  decodeOpenAIChunk,
  runChat,
  streamChat,
} from "../mod.ts";
import {
  events,
  json,
  says,
  streams,
  wireServer,
} from "./support/wire_server.ts";

const messages = [{ role: "user", content: "Hi" }];
const KEY = "live-0123456789abcdefghij";
const circular = {};
circular.self = circular;
const everything = (error) => inspect(error, { depth: null, showHidden: true });

for (
  const [wrong, named] of [
    [{ api: undefined }, "options.api"],
    [{ api: "", fetch: undefined }, "options.api"],
    [{ api: "localhost:1/v1", fetch: undefined }, "options.api"],
    [{ messages: "Hi" }, "options.messages"],
    [{ messages: [null] }, "messages[0]"],
    [{ messages: [{ role: "human", content: "" }] }, "messages[0].role"],
    [{ messages: [{ role: "user" }] }, "messages[0].content"],
    [
      { messages: [{ role: "user", content: [{ type: "image" }] }] },
      "content[0].url",
    ],
    [
      { messages: [{ role: "tool", content: "", tool_call_id: "c" }] },
      "toolResults",
    ],
    [{
      messages: [{
        role: "assistant",
        content: "",
        toolCalls: [{ id: "c", name: "n", arguments: "{}" }],
      }],
    }, "toolCalls[0].arguments"],
    [{ max_tokens: 5 }, "options.max_tokens is unknown"],
    [{ constructor: 5 }, "options.constructor is unknown"],
    [{ maxTokens: 0 }, "options.maxTokens"],
    [{ n: 1.5 }, "options.n"],
    [{ temperature: NaN }, "options.temperature"],
    [{ topP: "0.5" }, "options.topP"],
    [{ stream: "false" }, "options.stream"],
    [{ format: "openai" }, "options.format"],
    [
      { tools: [{ type: "function", function: { name: "t" } }] },
      "tools[0].name",
    ],
    [{ toolChoice: "any" }, "options.toolChoice"],
    [{ responseFormat: { type: "json_schema" } }, "responseFormat.schema"],
    [{ timeout: -1 }, "options.timeout"],
    [{ timeout: { idel: 5 } }, "timeout.idel"],
    [{ retry: { maxRetries: -1 } }, "retry.maxRetries"],
    [{ signal: new AbortController() }, "options.signal"],
    [{ middleware: [authMiddleware] }, "middleware[0]"],
    [{ middleware: [authMiddleware(undefined)] }, "authMiddleware"],
    [{ apiKey: " \n" }, "options.apiKey"],
    [{ apiKey: `${KEY}\nx` }, "authorization"],
    [{ headers: { [`Bearer ${KEY}`]: "" } }, "options.headers"],
    [{ headers: { "x-key": `${KEY}…` } }, "x-key"],
    [{ providerOptions: { big: 1n } }, "not JSON"],
    [{ messages: [{ ...messages[0], metadata: circular }] }, "not JSON"],
    [{ onChunk: "log" }, "options.onChunk"],
  ]
) {
  Deno.test(`${inspect(wrong, { depth: 5, breakLength: Infinity, compact: true })} is refused by name`, async () => {
    let sent = 0;
    const options = { api: "/chat", messages, fetch: () => sent++, ...wrong };
    for (
      const run of [
        () => runChat(options).done,
        () => streamChat(options).next(),
      ]
    ) {
      const error = await run().then(() => assert.fail("accepted"), (e) => e);
      assert.equal(error.code, "INVALID_INPUT");
      assert.ok(error.message.includes(named), error.message);
      assert.ok(!everything(error).includes(KEY));
    }
    assert.equal(sent, 0);
  });
}

Deno.test("an app's own fields on messages, and unset options, are accepted", async () => {
  await using server = await wireServer(says("ok"));
  const { done } = runChat({
    api: ` ${server.api}\n`,
    model: "m",
    messages: [{ ...messages[0], createdAt: 1, toolCalls: null }],
    temperature: undefined,
    timeout: { total: Infinity, idle: 2 ** 40, firstOutput: Infinity },
    retry: { maxRetries: undefined },
    headers: { "x-unset": undefined },
  });
  assert.equal((await done).message.content, "ok");
  assert.ok(!("x-unset" in server.requests[0].headers));
});

for (
  const [path, header, value, dialect] of [
    ["/api/chat", "authorization", `Bearer ${KEY}`],
    ["/v1/responses", "authorization", `Bearer ${KEY}`],
    ["/v1/messages", "x-api-key", KEY],
    ["/v1beta/models/m:generateContent", "x-goog-api-key", KEY],
    ["/v1/chat/completions", "api-key", KEY, { keyHeader: "api-key" }],
  ]
) {
  Deno.test(`a key for ${path} goes in ${header}, however it was pasted`, async () => {
    await using server = await wireServer(says("ok"));
    const base = { api: server.origin + path, model: "m", messages, dialect };
    for (const key of [KEY, `Bearer ${KEY}`, `\ufeff bearer  ${KEY}\r\n`]) {
      await runChat({ ...base, apiKey: key }).done;
      await runChat({ ...base, middleware: [authMiddleware(() => key)] }).done;
    }
    assert.deepEqual(
      server.requests.map((r) => r.headers[header]),
      Array(6).fill(value),
    );
  });
}

const places = {
  "apiKey": (api) => ({ api, apiKey: KEY }),
  "middleware": (api) => ({ api, middleware: [authMiddleware(KEY)] }),
  "a custom header": (api) => ({ api, headers: { "X-Gateway": KEY } }),
  "a header whose name sounds public": (api) => ({
    api,
    headers: { "x-browser-beta-token": KEY },
  }),
  "a cookie": (api) => ({ api, headers: { cookie: `a=1; session=${KEY}` } }),
  "the query": (api) => ({ api: `${api}?key=${KEY}#top` }),
  "the userinfo": (api) => ({ api: api.replace("//", `//me:${KEY}@`) }),
};
const echoes = [
  json(401, { error: { message: `Wrong key ${KEY}.`, code: KEY } }),
  streams(
    events({ type: "metadata", metadata: { key: KEY } }, {
      type: "error",
      error: KEY,
    }),
  ),
  (response) => response.end(`${"<".repeat(180)}${KEY}`),
  (response) => response.socket.destroy(),
];

for (const [place, given] of Object.entries(places)) {
  Deno.test(`a key in ${place} reaches no error and no log`, async () => {
    await using server = await wireServer(...echoes);
    const options = given(`${server.origin}/chat`);
    const leaky = (url, init) =>
      Promise.reject(
        Object.assign(new Error(`${url} ${JSON.stringify(init.headers)}`), {
          init,
        }),
      );
    const { log } = console;
    const output = [];
    console.log = (...line) => output.push(format(...line));
    try {
      for (const fetch of [...echoes.map(() => undefined), leaky]) {
        const middleware = [debugMiddleware(), ...options.middleware ?? []];
        await assert.rejects(
          runChat({ ...options, messages, middleware, fetch, retry: false })
            .done,
          (error) => !!output.push(everything(error)),
        );
      }
    } finally {
      console.log = log;
    }
    assert.match(output.join("\n"), /Wrong key \[redacted\]/);
    assert.deepEqual(
      output.filter((line) => line.includes(KEY.slice(0, 12))),
      [],
    );
  });
}

Deno.test("a well-known form of key is masked by readers that were never told it", async () => {
  const key = "sk-proj-0123456789abcdefghij";
  const data = JSON.stringify({ error: { message: `Bad ${key}`, code: key } });
  const relay = (body, status) => () => new Response(body, { status });
  const errors = await Promise.all([
    collectStreamChunks(new Response(`data: ${data}\n\n`).body),
    collectStreamChunks(new Response(`<p>${key}</p>`).body),
    runChat({ api: "/chat", messages, fetch: relay(data, 401) }).done,
    runChat({ api: "/chat", messages, fetch: relay(key, 401) }).done,
  ].map((done) => done.catch((error) => error)));
  for (const seen of [...errors, decodeOpenAIChunk({ data })]) {
    assert.match(everything(seen), /\[redacted\]/);
    assert.ok(!everything(seen).includes(key.slice(0, 12)));
  }
});

Deno.test("a caller's anthropic-beta joins the one that the body needs", async () => {
  await using server = await wireServer(says("ok"));
  const ours = "thinking-binding-controls-2026-08-01";
  const reasoning = [{ text: "hm", signature: "s" }];
  const options = {
    api: `${server.origin}/v1/messages`,
    model: "claude-fable-5-1",
    dialect: { like: "api.anthropic.com" },
    messages: [
      ...messages,
      { role: "assistant", content: "Yes?", reasoning },
      ...messages,
    ],
  };
  const replace = {
    transformRequest: ({ headers }) => void (headers["anthropic-beta"] = "a"),
  };
  for (
    const more of [
      { headers: { "Anthropic-Beta": "a" } },
      { headers: new Headers({ "anthropic-beta": `${ours}, a` }) },
      { middleware: [replace] },
    ]
  ) await runChat({ ...options, ...more }).done;
  assert.deepEqual(
    server.requests.map(({ headers }) => headers["anthropic-beta"]),
    Array(3).fill(`${ours},a`),
  );
});

for (
  const [place, more] of [
    ["providerOptions", { providerOptions: { mcp: [{ auth_token: KEY }] } }],
    ["what a transport throws", {
      apiKey: KEY,
      transport({ headers }) {
        throw new Error(JSON.stringify(headers));
      },
    }],
  ]
) {
  Deno.test(`a key in ${place} reaches no error`, async () => {
    await using server = await wireServer(echoes[0]);
    const error = await runChat({
      api: server.api,
      messages,
      retry: false,
      ...more,
    })
      .done.catch((error) => error);
    assert.equal(error.code, "LLM_UNAVAILABLE");
    assert.match(error.message, /\[redacted\]/);
    assert.ok(!everything(error).includes(KEY));
  });
}
