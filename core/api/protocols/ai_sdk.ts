/**
 * `POST /agents/:name/ui`: what the AI SDK's `useChat` sends.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import type { InputPart } from "../../agents/messages.ts";
import { failure } from "../../protocol/error.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import { findAgent } from "../agent_operations.ts";
import type { Refusal } from "../errors.ts";
import type { Call, Operation } from "../operation.ts";
import { checkContext } from "../policy.ts";
import { routeOf } from "../resumable.ts";
import { type Position, readStream } from "../resumable_follower.ts";
import {
  BOOLEAN,
  ID,
  listOf,
  OBJECT,
  object,
  oneOf,
  STRING,
} from "../schemas.ts";
import { pick } from "../wire.ts";
import { UiEncoder } from "./ai_sdk_encoder.ts";
import { byType, messageCheck, orNull, rowOf } from "./common.ts";
import { converse } from "./converse.ts";
import { chatThreadId, checkChatId } from "./ids.ts";
import { readRecent } from "./recent.ts";
import {
  type Conclusion,
  inputOf,
  type SentAnswer,
  type Submission,
  userIndexes,
} from "./submission.ts";

/** The fields that are read of any kind of part. */
interface UiPart {
  type: string;
  text?: string;
  url?: string;
  mediaType?: string;
  filename?: string;
  toolCallId?: string;
  state?: string;
  approval?: { id: string; approved?: boolean; reason?: string };
}

interface UiMessage {
  id: string;
  role: string;
  parts: UiPart[];
}

/** The body of `POST /agents/:name/ui`. */
export interface UiRequest {
  /** The chat's id. */
  id: string;
  /** The chat so far, or only its last message. */
  messages: UiMessage[];
  /** By default `submit-message`. */
  trigger?: "submit-message" | "regenerate-message";
  /** The message that is edited or continued. */
  messageId?: string | null;
  /** Answers to questions, by the id of their `data-interrupt` part. */
  responses?: JsonObject;
  /** Data for the model, under the keys that the server accepts. */
  context?: JsonObject;
  /** assistant-ui always sends it. The tools are ignored. */
  tools?: unknown;
  /** assistant-ui sends it with the whole history. Its value is ignored. */
  metadata?: unknown;
}

const checkMessage = messageCheck(object({
  parts: listOf(byType(
    object({ type: STRING }, {
      toolCallId: STRING,
      state: STRING,
      approval: object({ id: STRING }, { approved: BOOLEAN, reason: STRING }),
    }),
    {
      text: object({ text: STRING }),
      file: object({ url: STRING, mediaType: STRING }, { filename: STRING }),
    },
  )),
}));

function toInputPart(part: UiPart): InputPart | [] {
  if (part.type === "text") return { type: "text", text: part.text! };
  if (part.type !== "file") return [];
  return {
    type: /^image\//i.test(part.mediaType!) ? "image" : "file",
    ...pick(part, ["url", "mediaType", "filename"]),
  };
}

/** The assistant's message that the client will add this stream to. */
function continued(
  { messages, messageId, trigger }: UiRequest,
): UiMessage | undefined {
  if (trigger === "regenerate-message") return undefined;
  const named = messages.findIndex(({ id }) => id === messageId);
  const at = named < 0 ? messages.length - 1 : named;
  if (messages[at].role !== "assistant") return undefined;
  checkMessage(messages, at);
  return messages[at];
}

/** assistant-ui sends an edit as a new message after a shortened history, and names nothing. */
function isAssistantUi({ tools, metadata }: UiRequest): boolean {
  return isObject(tools) && isObject(metadata);
}

function threadOf({ input, caller }: Call<UiRequest>): string {
  return chatThreadId(input.id, caller.userId);
}

function submissionOf(call: Call<UiRequest>): Submission {
  const { messages, messageId, trigger, responses = {}, context } = call.input;
  const regenerates = trigger === "regenerate-message";
  const parts = continued(call.input)?.parts;
  const [newest, previous] = userIndexes(messages);
  if (newest !== undefined) checkMessage(messages, newest);
  const calls = new Map<string, boolean>();
  const answers: SentAnswer[] = Object.entries(responses)
    .map(([ticket, value]) => ({ ticket, value }));
  let text = "";
  for (const { toolCallId, state = "", approval, ...part } of parts ?? []) {
    if (part.type === "text") text += part.text;
    if (toolCallId === undefined) continue;
    text = "";
    calls.set(toolCallId, state.startsWith("output-"));
    if (state !== "approval-responded" || !approval) continue;
    const decision = pick(approval, ["approved", "reason"]);
    answers.push({ ticket: approval.id, decision });
  }
  return {
    threadId: threadOf(call),
    message: messages[newest] && {
      id: messages[newest].id,
      input: inputOf(messages[newest].parts.flatMap(toInputPart)),
      replaces: parts || regenerates ? undefined : messageId ?? undefined,
      follows: messages[previous]?.id,
      branches: isAssistantUi(call.input),
    },
    answers,
    shown: {
      calls,
      text,
      files: parts?.filter(({ type }) => type === "file").length,
    },
    context,
    wants: regenerates ? "new" : "stored",
  };
}

function errorBody({ message, code }: Refusal): JsonObject {
  return { type: "error", errorText: message, code };
}

/** `POST /agents/:name/ui`. */
export const uiChat: Operation<UiRequest, Conclusion, AnyAgent> = {
  ...rowOf("ai-sdk"),
  name: "uiChat",
  summary: "Go on with a chat of the AI SDK's useChat",
  method: "POST",
  path: "/agents/:name/ui",
  find: findAgent,
  input: object({
    id: ID,
    messages: {
      ...listOf(object({ id: STRING, role: STRING, parts: { type: "array" } })),
      minItems: 1,
    },
  }, {
    trigger: oneOf("submit-message", "regenerate-message"),
    messageId: orNull(STRING),
    responses: OBJECT,
    context: OBJECT,
  }),
  check(call) {
    checkChatId(call, call.input.id, "id");
    checkContext(call);
  },
  threadId: threadOf,
  startsWork: true,
  handle: (call, agent) => converse(call, agent, submissionOf(call)),
  stream: (frames, call) =>
    new UiEncoder(frames, submissionOf(call), continued(call.input)),
  errorBody,
};

/** `GET /agents/:name/ui/:id/stream`, which `useChat` asks with `resume`. */
export const uiResume: Operation<unknown, Position | undefined, AnyAgent> = {
  ...rowOf("ai-sdk"),
  name: "uiResume",
  summary:
    "Replay and follow a chat's reply, or answer 204 if none is being written",
  method: "GET",
  path: "/agents/:name/ui/:id/stream",
  find: findAgent,
  check: (call) => checkChatId(call, call.params.id, "id"),
  threadId: ({ params, caller }) => chatThreadId(params.id, caller.userId),
  follows: "if-any",
  async handle(call) {
    const { api: { runtime }, caller: { userId }, params: { name } } = call;
    const threadId = uiResume.threadId!(call)!;
    const { busy, latest } = await readRecent(call, { threadId });
    // A 204 would pass the half that the client has for the whole.
    if (!busy && latest?.request && !latest.result && !latest.failed) {
      throw failure(
        "RUN_ABORTED",
        "The server stopped before it had finished the reply. Try again to go on with it.",
      );
    }
    if (!busy) return undefined;
    const { streamId: id } = await runtime.threads
      .get(threadId, { userId, limit: 1 });
    const found = id && await readStream(call, id);
    // A run that another route began has another protocol's frames.
    const route = routeOf(uiChat, { ...call, params: { name } });
    return found && found.route === route ? { id, after: 0 } : undefined;
  },
  errorBody,
};
