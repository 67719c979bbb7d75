import assert from "node:assert/strict";
import { authHeader, detectFormat, encodeRequest } from "./encode_request.ts";

const CHAT = "https://api.openai.com/v1/chat/completions";
const RESPONSES = "https://api.openai.com/v1/responses";
const ANTHROPIC = "https://api.anthropic.com/v1/messages";
const MODELS = "https://generativelanguage.googleapis.com/v1beta/models";
const GEMINI = `${MODELS}/gemini-3-pro:generateContent`;
const AZURE =
  "https://a.openai.azure.com/openai/deployments/d/chat/completions?api-version=1";
const chatAt = (host) => `https://${host}/v1/chat/completions`;

const hi = { role: "user", content: "Hi" };
const tools = [{ name: "f" }];
const encode = (url, request) =>
  JSON.parse(
    JSON.stringify(
      encodeRequest(detectFormat(url), url, { messages: [hi], ...request }),
    ),
  );
const toolTurn = (more, id = "call_1") => [hi, {
  role: "assistant",
  content: "On it",
  toolCalls: [{ id, name: "f", arguments: {} }],
  ...more,
}, {
  role: "tool",
  content: "",
  toolResults: [{ toolCallId: id, toolName: "f", result: 1 }],
}];
const withFile = (part) => ({
  messages: [{ role: "user", content: [{ type: "file", ...part }] }],
});
const THOUGHT = { reasoning: [{ text: "hm", signature: "sig" }] };
const THINKING = { type: "thinking", thinking: "hm", signature: "sig" };

for (
  const [url, format] of [
    [AZURE, "openai-chat"],
    [" /V1/Chat/Completions/ ", "openai-chat"],
    ["/v1/responses#top", "openai-responses"],
    [`${ANTHROPIC}/?beta=true`, "anthropic"],
    [`${MODELS}/m:streamGenerateContent?alt=sse`, "gemini"],
    ["/api/messages", "cognikit"],
    ["/api/chat?next=/chat/completions", "cognikit"],
  ]
) {
  Deno.test(`detectFormat() reads ${url} as ${format}`, () =>
    assert.equal(detectFormat(url), format));
}

for (
  const [url, key, header] of [
    [CHAT, "k", ["authorization", "Bearer k"]],
    ["/api/chat", "k", ["authorization", "Bearer k"]],
    [ANTHROPIC, "k", ["x-api-key", "k"]],
    [GEMINI, "k", ["x-goog-api-key", "k"]],
    [GEMINI, "ya29.k", ["authorization", "Bearer ya29.k"]],
    [AZURE, "k", ["api-key", "k"]],
    [AZURE, "eyJk", ["authorization", "Bearer eyJk"]],
  ]
) {
  Deno.test(`authHeader() sends ${key} to ${url} in ${header[0]}`, () => {
    assert.deepEqual(authHeader(detectFormat(url), url, key), header);
  });
}

for (
  const [url, request, names] of [
    [RESPONSES, { n: 2 }, "n"],
    [RESPONSES, { stop: "x" }, "stop"],
    [RESPONSES, { seed: 0 }, "seed"],
    [
      RESPONSES,
      { reasoning: { budgetTokens: 2000 } },
      "reasoning.budgetTokens",
    ],
    [ANTHROPIC, { n: 2 }, "n"],
    [ANTHROPIC, { presencePenalty: 1 }, "presencePenalty"],
    [ANTHROPIC, { responseFormat: { type: "json_object" } }, "responseFormat"],
    [
      ANTHROPIC,
      { reasoning: { budgetTokens: 2000 }, maxTokens: 2000 },
      "reasoning",
    ],
    [
      ANTHROPIC,
      { reasoning: { effort: "low" }, tools, toolChoice: "required" },
      "toolChoice",
    ],
    [
      ANTHROPIC,
      withFile({ data: "AAAA", mediaType: "video/mp4" }),
      "mediaType video/mp4",
    ],
    [CHAT, withFile({ url: "https://a.test/a.pdf" }), "a file by url"],
    [CHAT, { toolChoice: "required" }, "toolChoice"],
    [chatAt("localhost:11434"), { n: 2 }, "n"],
  ]
) {
  Deno.test(`encodeRequest() refuses ${names} for ${url}`, () => {
    assert.throws(() => encode(url, request), {
      code: "INVALID_INPUT",
      message: new RegExp(`^Cannot send ${names}\\b`),
    });
  });
}

Deno.test("authHeader() uses the header that a dialect names", () => {
  const dialect = { keyHeader: "x-key" };
  assert.deepEqual(authHeader("gemini", "/", "eyJ", dialect), ["x-key", "eyJ"]);
});

const signedCall = {
  replay: {
    format: "openai-chat",
    parts: [
      { type: "opaque", value: { reasoning_details: [{ data: "x" }] } },
      {
        type: "call",
        extra: { extra_content: { google: { thought_signature: "s" } } },
      },
    ],
  },
};
const serverStep = {
  type: "server_tool_use",
  id: "s",
  name: "web_search",
  input: {},
};
const reasoningItem = {
  type: "reasoning",
  id: "rs",
  summary: [],
  encrypted_content: "e",
};
const EPHEMERAL = { type: "ephemeral" };

// Each row gives the values expected at dotted paths of the encoded request.
const cases = [
  ["sends nothing that was not set", CHAT, {
    model: "m",
    tools: [],
    toolChoice: "auto",
    stop: [],
  }, {
    body: {
      model: "m",
      messages: [hi],
      stream: true,
      stream_options: { include_usage: true },
    },
  }],
  ["asks for no stream usage without a stream", CHAT, { stream: false }, {
    "body.stream_options": undefined,
  }],
  ["takes values with no effect where there is no option", RESPONSES, {
    n: 1,
    stop: [],
    presencePenalty: 0,
  }, { "body.n": undefined }],
  ["cleans a provider's path", "https://a.test/v1/Chat/Completions/?a=B", {}, {
    url: "https://a.test/v1/chat/completions?a=B",
  }],
  ["merges providerOptions key by key", GEMINI, {
    seed: 1,
    providerOptions: { generationConfig: { topK: 2 } },
  }, {
    "body.generationConfig": { seed: 1, topK: 2 },
  }],
  ["lets providerOptions remove a field", CHAT, {
    providerOptions: { stream_options: undefined },
  }, { "body.stream_options": undefined }],
  ["adds a provider's tools to the caller's", RESPONSES, {
    tools,
    providerOptions: { tools: [{ type: "web_search" }] },
  }, {
    "body.tools.0.name": "f",
    "body.tools.1": { type: "web_search" },
  }],
  ["keeps __proto__ as a key", CHAT, {
    providerOptions: JSON.parse('{"__proto__":{"a":1}}'),
  }, { "body.__proto__.a": 1, "body.a": undefined }],
  ["gives a custom backend results, reasoning and metadata", "/api/chat", {
    system: "s",
    maxTokens: 5,
    messages: [
      {
        id: "1",
        role: "assistant",
        content: "",
        metadata: { a: 1 },
        ...THOUGHT,
      },
      {
        role: "tool",
        content: "",
        toolResults: [{ toolCallId: "c", toolName: "f", error: "no" }],
      },
    ],
  }, {
    body: {
      system: "s",
      max_tokens: 5,
      stream: true,
      messages: [
        { role: "assistant", content: "", metadata: { a: 1 }, ...THOUGHT },
        {
          role: "tool",
          content: "",
          tool_results: [{
            tool_call_id: "c",
            tool_name: "f",
            result: "no",
            is_error: true,
          }],
        },
      ],
    },
  }],

  ["names the limit as Azure does", AZURE, { maxTokens: 5 }, {
    "body.max_completion_tokens": 5,
  }],
  ["names the limit max_tokens on an unknown host", chatAt("notopenai.com"), {
    maxTokens: 5,
  }, { "body.max_tokens": 5 }],
  ["names the limit by an OpenAI model behind a proxy", chatAt("a.test"), {
    maxTokens: 5,
    model: "gpt-5-mini",
  }, { "body.max_completion_tokens": 5 }],
  ["follows Mistral's rules", chatAt("api.mistral.ai"), {
    seed: 1,
    messages: [...toolTurn(signedCall), hi],
  }, {
    "body.random_seed": 1,
    "body.stream_options": undefined,
    "body.messages.1.reasoning_details": undefined,
    "body.messages.1.tool_calls.0.extra_content": undefined,
    "body.messages.2.tool_call_id": "c10000000",
    "body.messages.3.role": "assistant",
  }],
  ["follows them for a Mistral model on vLLM", chatAt("localhost:8000"), {
    model: "mistralai/Devstral-Small",
    messages: toolTurn(),
  }, {
    "body.messages.2.tool_call_id": "c10000000",
  }],
  ["takes another host's dialect", "/chat/completions", {
    seed: 1,
    dialect: { like: "api.mistral.ai" },
  }, { "body.random_seed": 1 }],
  ["lets a dialect override its host", CHAT, {
    dialect: { streamUsage: false },
  }, { "body.stream_options": undefined }],
  ["returns reasoning to DeepSeek, even none", chatAt("api.deepseek.com"), {
    messages: [...toolTurn(THOUGHT), ...toolTurn()],
  }, {
    "body.messages.1.reasoning_content": "hm",
    "body.messages.4.reasoning_content": "",
  }],
  ["keeps reasoning and metadata from Groq", chatAt("api.groq.com"), {
    messages: [hi, {
      id: "1",
      role: "assistant",
      content: "a",
      metadata: {},
      ...THOUGHT,
      ...signedCall,
    }],
  }, { "body.messages.1": { role: "assistant", content: "a" } }],
  ["speaks OpenRouter's reasoning and caching", chatAt("openrouter.ai"), {
    messages: toolTurn(signedCall),
    reasoning: { budgetTokens: 2000 },
    promptCache: true,
  }, {
    "body.reasoning": { max_tokens: 2000 },
    "body.cache_control": EPHEMERAL,
    "body.messages.1.reasoning_details": [{ data: "x" }],
  }],
  [
    "signs calls for Gemini's compatible endpoint",
    chatAt("generativelanguage.googleapis.com"),
    {
      messages: [...toolTurn(signedCall), ...toolTurn()],
    },
    {
      "body.messages.1.tool_calls.0.extra_content.google.thought_signature":
        "s",
      "body.messages.4.tool_calls.0.extra_content.google.thought_signature":
        "skip_thought_signature_validator",
    },
  ],
  [
    "sends audio to Chat Completions",
    CHAT,
    withFile({ data: "AAAA", mediaType: "audio/mpeg" }),
    {
      "body.messages.0.content.0.input_audio": { data: "AAAA", format: "mp3" },
    },
  ],

  ["asks no encrypted reasoning of a model that has none", RESPONSES, {
    model: "gpt-4o",
  }, { "body.include": undefined, "body.store": false }],
  ["keeps a message's phase and drops reasoning that led nowhere", RESPONSES, {
    messages: [hi, {
      role: "assistant",
      content: "ab",
      replay: {
        format: "openai-responses",
        parts: [
          { type: "opaque", value: reasoningItem },
          { type: "text", length: 1, extra: { phase: "commentary" } },
          { type: "text", length: 1 },
          { type: "opaque", value: reasoningItem },
        ],
      },
    }],
  }, {
    "body.input.1": reasoningItem,
    "body.input.2": { role: "assistant", content: "a", phase: "commentary" },
    "body.input.3.content": "b",
    "body.input.length": 4,
  }],

  ["uses the Anthropic version that has sampling", ANTHROPIC, {
    temperature: 0,
  }, { "headers.anthropic-version": "2023-06-01" }],
  ["sees sampling in providerOptions too", ANTHROPIC, {
    providerOptions: { top_k: 1 },
  }, { "headers.anthropic-version": "2023-06-01" }],
  ["gives Claude a limit and lets browsers in", ANTHROPIC, {
    model: "claude-opus-5",
  }, {
    "body.max_tokens": 32000,
    "headers.anthropic-dangerous-direct-browser-access": "true",
  }],
  ["gives a newer Claude an effort", ANTHROPIC, {
    model: "claude-sonnet-4-6",
    reasoning: { effort: "minimal", summary: true },
  }, {
    "body.thinking": { type: "adaptive", display: "summarized" },
    "body.output_config": { effort: "low" },
  }],
  ["gives an older Claude a budget that fits the limit", ANTHROPIC, {
    model: "claude-sonnet-4-20250514",
    reasoning: { effort: "high" },
    maxTokens: 4000,
  }, {
    "body.thinking": { type: "enabled", budget_tokens: 2000 },
    "body.output_config": undefined,
  }],
  ["raises the default limit above a budget", ANTHROPIC, {
    reasoning: { budgetTokens: 40000 },
  }, { "body.max_tokens": 44096 }],
  ["replays plain signed reasoning to Anthropic", ANTHROPIC, {
    messages: toolTurn(THOUGHT),
    reasoning: { budgetTokens: 1024 },
  }, {
    "body.messages.1.content.0": THINKING,
    "body.thinking.type": "enabled",
  }],
  [
    "keeps another provider's signature from Anthropic, and finishes that turn unthinking",
    ANTHROPIC,
    {
      messages: toolTurn({
        ...THOUGHT,
        replay: { format: "gemini", parts: [] },
      }),
      reasoning: { budgetTokens: 1024 },
    },
    { "body.messages.1.content.0.type": "text", "body.thinking": undefined },
  ],
  ["lets Claude 5.1 drop thinking from before a trim", ANTHROPIC, {
    model: "claude-fable-5-1",
    messages: toolTurn(THOUGHT),
  }, {
    "body.thinking": {
      type: "adaptive",
      block_binding: { prefix_mismatch_behavior: "drop_block" },
    },
    "headers.anthropic-beta": "thinking-binding-controls-2026-08-01",
  }],
  ["asks that of no earlier model", ANTHROPIC, {
    model: "claude-opus-5-20260701",
    messages: toolTurn(THOUGHT),
  }, {
    "body.thinking": undefined,
    "headers.anthropic-beta": undefined,
  }],
  ["sends a paused turn last", ANTHROPIC, {
    messages: [hi, {
      role: "assistant",
      content: "",
      replay: {
        format: "anthropic",
        parts: [{ type: "opaque", value: serverStep }],
      },
    }],
  }, { "body.messages.1.content": [serverStep], "body.messages.length": 2 }],
  ["sends a prefill last where the dialect allows it", ANTHROPIC, {
    messages: [hi, { role: "assistant", content: "{" }],
    dialect: { prefill: true },
  }, { "body.messages.length": 2 }],
  ["marks the system text and the last two requests for caching", ANTHROPIC, {
    system: "s",
    tools,
    promptCache: true,
    messages: [...toolTurn(), ...toolTurn()],
  }, {
    "body.system.0.cache_control": EPHEMERAL,
    "body.tools.0.cache_control": undefined,
    "body.messages.0.content.0.cache_control": undefined,
    "body.messages.2.content.0.cache_control": undefined,
    "body.messages.3.content.0.cache_control": EPHEMERAL,
    "body.messages.5.content.0.cache_control": EPHEMERAL,
  }],
  ["fits a schema to Anthropic without touching property names", ANTHROPIC, {
    responseFormat: {
      type: "json_schema",
      schema: {
        type: "object",
        properties: {
          pattern: {
            oneOf: [{ type: "number", minimum: 1, description: "Age" }],
          },
        },
      },
    },
  }, {
    "body.output_config.format.schema": {
      type: "object",
      properties: {
        pattern: {
          anyOf: [{ type: "number", description: 'Age {"minimum":1}' }],
        },
      },
      additionalProperties: false,
    },
  }],

  ["puts the stream and the model in Gemini's URL", `${GEMINI}?key=k`, {
    model: "models/a/b?c",
  }, {
    url: `${MODELS}/a%2Fb%3Fc:streamGenerateContent?key=k&alt=sse`,
  }],
  [
    "takes the stream out of Gemini's URL",
    `${MODELS}/m:streamGenerateContent?alt=sse`,
    { stream: false },
    { url: `${MODELS}/m:generateContent` },
  ],
  ["gives Gemini 3 a level", GEMINI, { reasoning: { effort: "max" } }, {
    "body.generationConfig.thinkingConfig": { thinkingLevel: "HIGH" },
  }],
  ["gives Gemini 2.5 a budget", GEMINI, {
    model: "gemini-2.5-pro",
    reasoning: { effort: "low" },
  }, {
    "body.generationConfig.thinkingConfig": { thinkingBudget: 2048 },
  }],
  [
    "signs another model's call for Gemini, and leaves out ids that we made",
    GEMINI,
    { messages: toolTurn({}, "ck_1") },
    {
      "body.contents.1.parts.1": {
        functionCall: { name: "f", args: {} },
        thoughtSignature: "skip_thought_signature_validator",
      },
      "body.contents.2.parts": [{
        functionResponse: { name: "f", response: { output: 1 } },
      }],
    },
  ],
  ["returns Gemini's signature on an empty text part", GEMINI, {
    messages: [hi, {
      role: "assistant",
      content: "a",
      replay: {
        format: "gemini",
        parts: [{ type: "text", length: 1 }, {
          type: "text",
          length: 0,
          extra: { thoughtSignature: "s" },
        }],
      },
    }, hi],
  }, {
    "body.contents.1.parts": [{ text: "a" }, {
      text: "",
      thoughtSignature: "s",
    }],
  }],
  [
    "tells Gemini the type of a linked file",
    GEMINI,
    withFile({ url: "https://a.test/a.PDF?v=1" }),
    {
      "body.contents.0.parts.0.fileData.mimeType": "application/pdf",
    },
  ],
];

for (const [does, url, request, expected] of cases) {
  Deno.test(`encodeRequest() ${does}`, () => {
    const encoded = encode(url, request);
    const found = Object.keys(expected).map((
      path,
    ) => [path, path.split(".").reduce((value, key) => value[key], encoded)]);
    assert.deepEqual(Object.fromEntries(found), expected);
  });
}

Deno.test("a forced tool is sent alone to a server that may ignore its name", () => {
  const bodyFor = (host) =>
    encodeRequest("openai-chat", `https://${host}/v1/chat/completions`, {
      model: "m",
      messages: [{ role: "user", content: "Hi" }],
      tools: [{ name: "a" }, { name: "b" }],
      toolChoice: { type: "function", name: "b" },
    }).body;
  const own = bodyFor("llama.example");
  assert.equal(own.tool_choice, "required");
  assert.deepEqual(own.tools.map((tool) => tool.function.name), ["b"]);
  const known = bodyFor("api.openai.com");
  assert.equal(known.tool_choice.function.name, "b");
  assert.equal(known.tools.length, 2);
});
