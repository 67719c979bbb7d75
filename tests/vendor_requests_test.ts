// One conversation goes to a loopback server through each vendor's SDK and through us.
// The SDKs' arguments are written to their types: `deno check` on this file holds them to those.

import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import {
  FunctionCallingConfigMode,
  GoogleGenAI,
  ThinkingLevel,
} from "@google/genai";
import OpenAI, { AzureOpenAI } from "openai";
import type { ChatOptions } from "../core/chat/options.ts";
import { runChat } from "../core/chat/run_chat.ts";
import type { ChatRequest } from "../core/protocol/request.ts";
import { scriptedModel, type ScriptedRequest } from "../core/testing/mod.ts";
import { serveModel } from "../server/cli/serve_model.ts";

const apiKey = "test-key";
const PNG = "iVBORw0KGgo=", PDF = "JVBERi0xLjQ=";
const PNG_URL = `data:image/png;base64,${PNG}`;
const PDF_URL = `data:application/pdf;base64,${PDF}`;
const schema = {
  type: "object" as const,
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};
const tool = { name: "weather", description: "Gives the weather" };
const oslo = { city: "Oslo" }, mars = { city: "Mars" };

const conversation: ChatRequest = {
  system: "Be brief.",
  maxTokens: 2000,
  tools: [{ ...tool, parameters: schema }],
  toolChoice: "auto",
  responseFormat: { type: "json_schema", name: "place", schema },
  reasoning: { effort: "low", summary: true },
  messages: [
    {
      role: "user",
      content: [
        { type: "text", text: "Where is this?" },
        { type: "image", data: PNG, mediaType: "image/png" },
        { type: "file", url: PDF_URL, filename: "map.pdf" },
      ],
    },
    {
      role: "assistant",
      content: "Checking.",
      toolCalls: [
        { id: "call_a", name: "weather", arguments: oslo },
        { id: "call_b", name: "weather", arguments: mars },
      ],
    },
    {
      role: "tool",
      content: "",
      toolResults: [
        { toolCallId: "call_a", toolName: "weather", result: { c: 3 } },
        { toolCallId: "call_b", toolName: "weather", error: "No such city" },
      ],
    },
  ],
};

/** Gives what the server received from the SDK and from us, once it has checked URL and body. */
async function compare(
  path: string,
  options: Partial<ChatOptions>,
  viaSdk: (origin: string) => Promise<AsyncIterable<unknown>>,
): Promise<
  [theirs: ScriptedRequest["headers"], ours: ScriptedRequest["headers"]]
> {
  const model = scriptedModel(() => "Oslo");
  const server = await serveModel(model);
  try {
    const { origin } = new URL(server.baseUrl);
    await Array.fromAsync(await viaSdk(origin));
    await runChat({ ...conversation, api: origin + path, apiKey, ...options })
      .done;
  } finally {
    await server.close();
  }
  const [theirs, ours] = model.requests;
  assert.equal(ours.url, theirs.url);
  assert.deepEqual(ours.body, theirs.body);
  assert.equal(ours.headers["content-type"], theirs.headers["content-type"]);
  return [theirs.headers, ours.headers];
}

Deno.test("a Chat Completions request is the one that OpenAI's SDK sends", async () => {
  const [theirs, ours] = await compare(
    "/v1/chat/completions",
    {
      model: "gpt-5",
      temperature: 1,
      topP: 0.5,
      stop: "END",
      seed: 7,
      n: 1,
      presencePenalty: 0.1,
      frequencyPenalty: 0.2,
    },
    (origin) =>
      new OpenAI({ apiKey, baseURL: `${origin}/v1` }).chat.completions.create({
        model: "gpt-5",
        stream: true,
        stream_options: { include_usage: true },
        max_completion_tokens: 2000,
        temperature: 1,
        top_p: 0.5,
        stop: ["END"],
        seed: 7,
        n: 1,
        presence_penalty: 0.1,
        frequency_penalty: 0.2,
        reasoning_effort: "low",
        tools: [{
          type: "function",
          function: { ...tool, parameters: schema },
        }],
        tool_choice: "auto",
        response_format: {
          type: "json_schema",
          json_schema: { name: "place", schema },
        },
        messages: [
          { role: "system", content: "Be brief." },
          {
            role: "user",
            content: [
              { type: "text", text: "Where is this?" },
              { type: "image_url", image_url: { url: PNG_URL } },
              {
                type: "file",
                file: { filename: "map.pdf", file_data: PDF_URL },
              },
            ],
          },
          {
            role: "assistant",
            content: "Checking.",
            tool_calls: [
              {
                id: "call_a",
                type: "function",
                function: { name: "weather", arguments: JSON.stringify(oslo) },
              },
              {
                id: "call_b",
                type: "function",
                function: { name: "weather", arguments: JSON.stringify(mars) },
              },
            ],
          },
          { role: "tool", tool_call_id: "call_a", content: '{"c":3}' },
          {
            role: "tool",
            tool_call_id: "call_b",
            content: "Error: No such city",
          },
        ],
      }),
  );
  assert.equal(ours.authorization, `Bearer ${apiKey}`);
  assert.equal(ours.authorization, theirs.authorization);
});

Deno.test("a request to Azure is the one that OpenAI's SDK sends", async () => {
  const { fetch, requests } = scriptedModel(() => "Hello");
  const endpoint = "https://example.openai.azure.com";
  const messages = [{ role: "user" as const, content: "Hi" }];
  await new AzureOpenAI({ apiKey, endpoint, apiVersion: "2024-10-21", fetch })
    .chat.completions.create({
      model: "mine",
      messages,
      stream: false,
      max_completion_tokens: 9,
    });
  await runChat({
    api: requests[0].url,
    apiKey,
    fetch,
    model: "mine",
    messages,
    stream: false,
    maxTokens: 9,
  }).done;
  const [theirs, ours] = requests.map((
    { url, body, headers },
  ) => [url, body, headers["api-key"], headers.authorization]);
  assert.deepEqual(ours, theirs);
});

Deno.test("a Responses request is the one that OpenAI's SDK sends", async () => {
  const [theirs, ours] = await compare(
    "/v1/responses",
    { model: "gpt-5" },
    (origin) =>
      new OpenAI({ apiKey, baseURL: `${origin}/v1` }).responses.create({
        model: "gpt-5",
        stream: true,
        store: false,
        include: ["reasoning.encrypted_content"],
        instructions: "Be brief.",
        max_output_tokens: 2000,
        reasoning: { effort: "low", summary: "auto" },
        tools: [{
          type: "function",
          ...tool,
          parameters: schema,
          strict: false,
        }],
        tool_choice: "auto",
        text: { format: { type: "json_schema", name: "place", schema } },
        input: [
          {
            role: "user",
            content: [
              { type: "input_text", text: "Where is this?" },
              { type: "input_image", image_url: PNG_URL, detail: "auto" },
              { type: "input_file", filename: "map.pdf", file_data: PDF_URL },
            ],
          },
          { role: "assistant", content: "Checking." },
          {
            type: "function_call",
            call_id: "call_a",
            name: "weather",
            arguments: JSON.stringify(oslo),
          },
          {
            type: "function_call",
            call_id: "call_b",
            name: "weather",
            arguments: JSON.stringify(mars),
          },
          {
            type: "function_call_output",
            call_id: "call_a",
            output: '{"c":3}',
          },
          {
            type: "function_call_output",
            call_id: "call_b",
            output: "Error: No such city",
          },
        ],
      }),
  );
  assert.equal(ours.authorization, theirs.authorization);
});

Deno.test("a Messages request is the one that Anthropic's SDK sends", async () => {
  const cache_control = { type: "ephemeral" as const };
  const [theirs, ours] = await compare(
    "/v1/messages",
    { model: "claude-opus-5", stop: "END", promptCache: true },
    (baseURL) =>
      new Anthropic({ apiKey, baseURL }).messages.create({
        model: "claude-opus-5",
        stream: true,
        max_tokens: 2000,
        stop_sequences: ["END"],
        system: [{ type: "text", text: "Be brief.", cache_control }],
        thinking: { type: "adaptive", display: "summarized" },
        output_config: {
          effort: "low",
          format: { type: "json_schema", schema },
        },
        tools: [{ ...tool, input_schema: schema }],
        tool_choice: { type: "auto" },
        messages: [
          {
            role: "user",
            content: [
              { type: "text", text: "Where is this?" },
              {
                type: "image",
                source: { type: "base64", media_type: "image/png", data: PNG },
              },
              {
                type: "document",
                source: {
                  type: "base64",
                  media_type: "application/pdf",
                  data: PDF,
                },
                title: "map.pdf",
                cache_control,
              },
            ],
          },
          {
            role: "assistant",
            content: [
              { type: "text", text: "Checking." },
              { type: "tool_use", id: "call_a", name: "weather", input: oslo },
              { type: "tool_use", id: "call_b", name: "weather", input: mars },
            ],
          },
          {
            role: "user",
            content: [
              {
                type: "tool_result",
                tool_use_id: "call_a",
                content: '{"c":3}',
              },
              {
                type: "tool_result",
                tool_use_id: "call_b",
                content: "No such city",
                is_error: true,
                cache_control,
              },
            ],
          },
        ],
      }),
  );
  assert.equal(ours["anthropic-version"], theirs["anthropic-version"]);
  // Anthropic takes the key in either header; compatible servers know only this one.
  assert.equal(`Bearer ${ours["x-api-key"]}`, theirs.authorization);
});

Deno.test("a generateContent request is the one that Google's SDK sends", async () => {
  const [theirs, ours] = await compare(
    "/v1/models/gemini-3-pro:generateContent",
    {
      temperature: 1,
      topP: 0.5,
      stop: "END",
      seed: 7,
      n: 1,
      presencePenalty: 0.1,
      frequencyPenalty: 0.2,
    },
    (baseUrl) =>
      new GoogleGenAI({ apiKey, httpOptions: { baseUrl } }).models
        .generateContentStream({
          model: "gemini-3-pro",
          config: {
            systemInstruction: { parts: [{ text: "Be brief." }] },
            maxOutputTokens: 2000,
            temperature: 1,
            topP: 0.5,
            stopSequences: ["END"],
            seed: 7,
            candidateCount: 1,
            presencePenalty: 0.1,
            frequencyPenalty: 0.2,
            responseMimeType: "application/json",
            responseJsonSchema: schema,
            thinkingConfig: {
              includeThoughts: true,
              thinkingLevel: ThinkingLevel.LOW,
            },
            tools: [{
              functionDeclarations: [{ ...tool, parametersJsonSchema: schema }],
            }],
            toolConfig: {
              functionCallingConfig: { mode: FunctionCallingConfigMode.AUTO },
            },
          },
          contents: [
            {
              role: "user",
              parts: [
                { text: "Where is this?" },
                { inlineData: { mimeType: "image/png", data: PNG } },
                { inlineData: { mimeType: "application/pdf", data: PDF } },
              ],
            },
            {
              role: "model",
              parts: [
                { text: "Checking." },
                {
                  functionCall: { id: "call_a", name: "weather", args: oslo },
                  thoughtSignature: "skip_thought_signature_validator",
                },
                { functionCall: { id: "call_b", name: "weather", args: mars } },
              ],
            },
            {
              role: "user",
              parts: [
                {
                  functionResponse: {
                    id: "call_a",
                    name: "weather",
                    response: { output: { c: 3 } },
                  },
                },
                {
                  functionResponse: {
                    id: "call_b",
                    name: "weather",
                    response: { error: "No such city" },
                  },
                },
              ],
            },
          ],
        }),
  );
  assert.equal(ours["x-goog-api-key"], apiKey);
  assert.equal(ours["x-goog-api-key"], theirs["x-goog-api-key"]);
});
