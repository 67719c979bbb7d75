import assert from "node:assert/strict";
import process from "node:process";
import { Agent, Cogitator } from "@cognikit/core";
import { faults, scriptedModel } from "@cognikit/core/testing";
import { call, FORMATS, setUp, simpleTool } from "./support.ts";

/** Runs one agent, with every request answered in-process. */
async function requestOf(agent, llm = {}) {
  const model = scriptedModel(["Hi"]);
  const cogitator = new Cogitator({ llm: { ...llm, fetch: model.fetch } });
  await cogitator.run(new Agent({ name: "a", ...agent }), { input: "Hello" });
  return model.requests[0];
}

const KNOWN = {
  openai: ["https://api.openai.com/v1/responses", "authorization"],
  anthropic: ["https://api.anthropic.com/v1/messages", "x-api-key"],
  google: [
    "https://generativelanguage.googleapis.com/v1beta/models/m-1:streamGenerateContent?alt=sse",
    "x-goog-api-key",
  ],
  openrouter: [
    "https://openrouter.ai/api/v1/chat/completions",
    "authorization",
  ],
  groq: ["https://api.groq.com/openai/v1/chat/completions", "authorization"],
  mistral: ["https://api.mistral.ai/v1/chat/completions", "authorization"],
  deepseek: ["https://api.deepseek.com/chat/completions", "authorization"],
  xai: ["https://api.x.ai/v1/chat/completions", "authorization"],
  together: ["https://api.together.xyz/v1/chat/completions", "authorization"],
  ollama: ["http://localhost:11434/v1/chat/completions", "authorization"],
};

for (const [name, [url, header]] of Object.entries(KNOWN)) {
  Deno.test(`a model named ${name}/… goes to that provider with its key`, async () => {
    const providers = { [name]: { apiKey: "key-123456" } };
    const request = await requestOf({ model: `${name}/m-1` }, { providers });
    assert.equal(request.url, url);
    assert.match(request.headers[header], /key-123456$/);
    assert.equal(request.model, "m-1");
  });
}

const URLS = [
  [
    "openai",
    { baseUrl: "https://h.test/v1" },
    "https://h.test/v1/chat/completions",
  ],
  [
    "openai",
    { baseUrl: " https://h.test/v1/\n" },
    "https://h.test/v1/chat/completions",
  ],
  [
    "openai",
    { baseUrl: "https://h.test/v1", format: "openai-responses" },
    "https://h.test/v1/responses",
  ],
  [
    "openai",
    { baseUrl: "https://h.test/v1/responses" },
    "https://h.test/v1/responses",
  ],
  [
    "ollama",
    { baseUrl: "http://h.test:11434" },
    "http://h.test:11434/v1/chat/completions",
  ],
  ["anthropic", { baseUrl: "https://h.test/" }, "https://h.test/v1/messages"],
  [
    "azure",
    { baseUrl: "https://r.openai.azure.com/" },
    "https://r.openai.azure.com/openai/v1/chat/completions",
  ],
  [
    "azure",
    {
      baseUrl: "https://r.openai.azure.com/openai/deployments/d?api-version=1",
    },
    "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1",
  ],
  [
    "Mine",
    { baseUrl: "https://h.test/llm" },
    "https://h.test/llm/chat/completions",
  ],
];

for (const [name, provider, url] of URLS) {
  Deno.test(`${name} with ${JSON.stringify(provider)} posts to ${url}`, async () => {
    const providers = { [name]: { apiKey: "key-123456", ...provider } };
    assert.equal(
      (await requestOf({ model: `${name}/m` }, { providers })).url,
      url,
    );
  });
}

Deno.test("a model's name keeps its own slashes, and its provider may be in any case", async () => {
  const providers = { openrouter: { apiKey: "key-123456" } };
  const named = await requestOf({ model: "OpenRouter/meta/Llama" }, {
    providers,
  });
  assert.equal(named.model, "meta/Llama");
  const given = await requestOf(
    { model: "openai/gpt", provider: "openrouter" },
    { providers },
  );
  assert.deepEqual([given.model, given.url], [
    "openai/gpt",
    KNOWN.openrouter[0],
  ]);
  const byDefault = await requestOf({}, {
    providers,
    defaultProvider: "openrouter",
    defaultModel: "meta/x",
  });
  assert.equal(byDefault.model, "meta/x");
});

Deno.test("a key comes from the provider's usual variable, and its absence names that", async (t) => {
  const before = process.env.TOGETHER_API_KEY;
  try {
    await t.step("set", async () => {
      process.env.TOGETHER_API_KEY = " from-env-123\r\n";
      const { headers } = await requestOf({ model: "together/m" });
      assert.equal(headers.authorization, "Bearer from-env-123");
    });
    await t.step("unset", async () => {
      delete process.env.TOGETHER_API_KEY;
      await assert.rejects(requestOf({ model: "together/m" }), {
        code: "CONFIGURATION_ERROR",
        message: /TOGETHER_API_KEY/,
      });
    });
  } finally {
    if (before !== undefined) process.env.TOGETHER_API_KEY = before;
  }
});

Deno.test("a model with no known provider is an error that lists the providers", async () => {
  for (const model of ["gpt-5.5", "constructor/x"]) {
    await assert.rejects(requestOf({ model }), {
      code: "CONFIGURATION_ERROR",
      message: /openai, anthropic, google/,
    });
  }
});

Deno.test("another library's model, or a client's options, is refused with the forms that work", async () => {
  const models = [
    { provider: "openai.chat", modelId: "gpt-5.5" },
    { api: "https://scripted.invalid/v1/messages", model: "m" },
    { name: "m" },
    () => "openai/gpt-5.5",
    5,
  ];
  for (const model of models) {
    await assert.rejects(requestOf({ model }), {
      code: "CONFIGURATION_ERROR",
      message: /must be "provider\/model", or \{ name, provider/,
    });
  }
});

Deno.test("no sampling value is sent unless it is set", async () => {
  const { model, run } = setUp(["Hi"]);
  await run("Hello");
  assert.deepEqual(Object.keys(model.requests[0].body).sort(), [
    "messages",
    "model",
    "stream",
    "stream_options",
  ]);
});

Deno.test("Anthropic is asked to cache the prompt, unless that is turned off", async () => {
  for (const promptCache of [undefined, false]) {
    const { model, run } = setUp(["Hi"], {
      format: "anthropic",
      instructions: "Be kind.",
      promptCache,
    });
    await run("Hello");
    assert.equal(
      JSON.stringify(model.requests[0].body).includes("cache_control"),
      promptCache !== false,
    );
  }
});

for (const format of FORMATS) {
  Deno.test(`${format} gets its signed reasoning back, and every other format takes the thread`, async () => {
    const tools = [simpleTool("look", () => "sunny")];
    const { model, run, cogitator } = setUp([{
      reasoning: "Hm.",
      ...call("look"),
    }, "Sunny."], { format, tools });
    assert.equal((await run("Weather?")).reasoning, "Hm.");
    if (format !== "openai-chat") {
      assert.match(
        JSON.stringify(model.requests[1].body),
        /signature|encrypted_content/i,
      );
    }
    for (const other of FORMATS) {
      const next = scriptedModel(["Yes."], { format: other });
      const agent = new Agent({
        name: "b",
        tools,
        model: { ...next, name: other },
      });
      assert.equal(
        (await cogitator.run(agent, { threadId: "t", input: "Sure?" })).output,
        "Yes.",
      );
      assert.doesNotMatch(
        JSON.stringify(next.requests[0].body),
        /encrypted_content":|"signature"/,
      );
    }
  });
}

Deno.test("the next model answers when one fails, but not once its text has been shown", async () => {
  const second = scriptedModel(() => "Backup.", { format: "anthropic" });
  const first = scriptedModel([faults.status(401), {
    text: "Hal",
    fault: faults.cut(),
  }]);
  const { run, logged } = setUp([], { model: [first, second] });
  assert.equal((await run("One")).output, "Backup.");
  assert.equal(logged[0].error.code, "LLM_UNAVAILABLE");
  await assert.rejects(run("Two", { onToken() {} }), {
    code: "LLM_STREAM_TRUNCATED",
  });
  assert.equal(second.requests.length, 1);
});

Deno.test("a cut reply that nobody saw is tried again, and only the whole one is kept", async () => {
  const { run, stored } = setUp([
    { text: "Hal", fault: faults.cut() },
    "Whole.",
  ]);
  assert.equal((await run("Hi")).output, "Whole.");
  assert.deepEqual((await stored()).map((m) => m.content), ["Hi", "Whole."]);
});

Deno.test("configure gives each run its tenant's settings, and the key is never stored", async () => {
  const model = scriptedModel(() => "Hi");
  const cogitator = new Cogitator({
    llm: {
      fetch: model.fetch,
      providers: { groq: { apiKey: "key-of-the-house" } },
    },
    deps: ({ scope }) => ({ key: scope.tenant && `key-of-${scope.tenant}` }),
  });
  const agent = new Agent({
    name: "a",
    model: "groq/m",
    configure: ({ userId, deps }) =>
      Promise.resolve({ instructions: `Serve ${userId}.`, apiKey: deps.key }),
  });
  const tenants = ["acme", "globex", undefined];
  await Promise.all(
    tenants.map((tenant) =>
      cogitator.run(agent, {
        input: "Hi",
        userId: `${tenant}`,
        threadId: `${tenant}`,
        scope: { tenant },
      })
    ),
  );
  assert.deepEqual(
    Object.fromEntries(
      model.requests.map((r) => [r.system, r.headers.authorization]),
    ),
    {
      "Serve acme.": "Bearer key-of-acme",
      "Serve globex.": "Bearer key-of-globex",
      "Serve undefined.": "Bearer key-of-the-house",
    },
  );
  const record = await cogitator.store.read({ kind: "thread", id: "acme" }, {
    log: {},
    journal: true,
  });
  assert.doesNotMatch(JSON.stringify(record), /key-of/);
  await assert.rejects(
    cogitator.run(agent, { input: "Hi", scope: { tenant: "" } }),
    /apiKey is blank/,
  );
});

Deno.test("a tenant's key does not go to a fallback at another provider", async () => {
  const model = scriptedModel([faults.status(401), faults.status(401), "Hi"]);
  const providers = {
    groq: { apiKey: "house-groq" },
    xai: { apiKey: "house-xai" },
  };
  const agent = new Agent({
    name: "a",
    model: ["groq/a", "groq/b", "xai/c"],
    apiKey: "tenant-key",
  });
  const logger = { warn() {}, error() {} };
  await new Cogitator({ logger, llm: { fetch: model.fetch, providers } }).run(
    agent,
    { input: "Hi" },
  );
  assert.deepEqual(
    model.requests.map((r) => r.headers.authorization),
    ["Bearer tenant-key", "Bearer tenant-key", "Bearer house-xai"],
  );
});

Deno.test("cost follows the price table, and a budget stops the run before its next call", async () => {
  const usage = { inputTokens: 1e6, cachedInputTokens: 5e5, outputTokens: 1e5 };
  const llm = {
    prices: { scripted: { input: 2, cachedInput: 1, output: 10 } },
  };
  assert.equal(
    (await setUp([{ text: "Hi", usage }], { runtime: { llm } }).run("Hi")).cost,
    2.5,
  );

  const tools = [simpleTool("again", () => "")];
  const script = () => ({ ...call("again"), usage });
  for (
    const [limits, code] of [
      [{ maxCostPerRun: 4 }, "BUDGET_EXCEEDED"],
      [{ maxTokensPerRun: 2e6 }, "RUN_TOKEN_LIMIT_EXCEEDED"],
    ]
  ) {
    const { run, model } = setUp(script, { tools, runtime: { llm, limits } });
    await assert.rejects(run("Go"), { code });
    assert.equal(model.requests.length, 2);
  }
  const unpriced = setUp(script, { runtime: { limits: { maxCostPerRun: 4 } } });
  await assert.rejects(unpriced.run("Go"), {
    code: "CONFIGURATION_ERROR",
    message: /prices/,
  });
});
