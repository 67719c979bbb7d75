/**
 * The routes under `/v1`, where each agent is a model of the Chat Completions API.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { chat, type ChatRouteRequest } from "../chat_operation.ts";
import { type Call, defineOperation, type Operation } from "../operation.ts";
import { findNamed } from "../policy.ts";
import {
  ANY,
  BOOLEAN,
  listOf,
  MEDIA,
  NUMBER,
  OBJECT,
  object,
  oneOf,
  STRING,
} from "../schemas.ts";
import { invalid, validate } from "../validate.ts";
import { orNull, rowOf } from "./common.ts";
import {
  type Completion,
  CompletionEncoder,
  openAiError,
  toCompletion,
} from "./openai_encoder.ts";
import { type OpenAiMessage, toChatMessages } from "./openai_messages.ts";
import { guardRetries } from "./openai_retry.ts";

/** The fields that are read. The agent's own model and sampling settings apply. */
interface CompletionRequest {
  model: string;
  messages: OpenAiMessage[];
  stream?: boolean | null;
  stream_options?: { include_usage?: boolean | null } | null;
  tools?: unknown[] | null;
  functions?: unknown[] | null;
  response_format?: { type: string } | null;
  context?: JsonObject;
}

const ROW = { ...rowOf("openai"), errorBody: openAiError };
const NAMES_A_MODEL = object({ model: STRING });
const MODEL = object({
  id: STRING,
  object: oneOf("model"),
  created: NUMBER,
  owned_by: STRING,
});

// Both the check and the work need it, and a history can be long.
const converted = new WeakMap<CompletionRequest, ChatRouteRequest>();

/** The same call, as the chat route would have got it. */
function asChat(call: Call<CompletionRequest>): Call<ChatRouteRequest> {
  const { model, messages, tools, functions, context } = call.input;
  const input = converted.get(call.input) ?? {
    messages: toChatMessages(messages),
    tools: [...tools ?? [], ...functions ?? []],
    context,
  };
  converted.set(call.input, input);
  return { ...call, params: { name: model }, input };
}

const createCompletion: Operation<CompletionRequest, Completion, AnyAgent> = {
  ...ROW,
  name: "createChatCompletion",
  summary: "Answer a conversation as a model of the Chat Completions API",
  method: "POST",
  path: "/v1/chat/completions",
  find({ api, input }) {
    validate(NAMES_A_MODEL, input);
    return findNamed(api.agents, (input as CompletionRequest).model, "Model");
  },
  input: object({
    model: STRING,
    messages: {
      ...listOf(object(
        { role: oneOf("system", "developer", "user", "assistant", "tool") },
        { content: ANY },
      )),
      minItems: 1,
    },
  }, {
    stream: orNull(BOOLEAN),
    stream_options: orNull(object({}, { include_usage: orNull(BOOLEAN) })),
    n: orNull({ ...NUMBER, minimum: 1, maximum: 1 }),
    tools: orNull(listOf(ANY)),
    functions: orNull(listOf(ANY)),
    response_format: orNull(object({ type: STRING })),
    context: OBJECT,
  }),
  check(call, agent) {
    chat.check!(asChat(call), agent);
    const { type = "text" } = call.input.response_format ?? {};
    const own = agent.config.responseFormat?.type ?? "text";
    if (type === "text" || own.startsWith("json")) return;
    throw invalid(
      "response_format cannot ask for JSON: the agent has no JSON responseFormat.",
    );
  },
  startsWork: true,
  async handle(call, agent) {
    const answer = await guardRetries(
      call,
      (guarded) => chat.handle(asChat(guarded), agent),
    );
    return toCompletion(call.input.model, answer);
  },
  answer: object({
    id: STRING,
    object: oneOf("chat.completion"),
    created: NUMBER,
    model: STRING,
    choices: listOf(object({
      index: NUMBER,
      message: object(
        { role: oneOf("assistant"), content: STRING },
        { reasoning_content: STRING, images: listOf(OBJECT), media: MEDIA },
      ),
      finish_reason: oneOf("stop", "length", "content_filter"),
    })),
    usage: object({
      prompt_tokens: NUMBER,
      completion_tokens: NUMBER,
      total_tokens: NUMBER,
    }),
  }),
  stream: (frames, { input: { stream, model, stream_options: options } }) =>
    stream
      ? new CompletionEncoder(frames, model, !!options?.include_usage)
      : undefined,
};

function modelOf(id: string): JsonObject {
  return { id, object: "model", created: 0, owned_by: "cognikit" };
}

/** The rows under `/v1`. */
export const openAiOperations: readonly Operation[] = [
  createCompletion,
  defineOperation({
    ...ROW,
    name: "listModels",
    summary: "List the agents as models",
    method: "GET",
    path: "/v1/models",
    answer: object({ object: oneOf("list"), data: listOf(MODEL) }),
    handle: ({ api }) => ({
      object: "list",
      data: Object.keys(api.agents).map(modelOf),
    }),
  }),
  defineOperation({
    ...ROW,
    name: "getModel",
    summary: "Describe an agent as a model",
    method: "GET",
    path: "/v1/models/:model",
    find: ({ api, params }) => findNamed(api.agents, params.model, "Model"),
    answer: MODEL,
    handle: ({ params }) => modelOf(params.model),
  }),
];
