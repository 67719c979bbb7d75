/**
 * `POST /agents/:name/ui`: what the AI SDK's `useChat` sends.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import type { InputPart } from "../../agents/messages.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { findAgent } from "../agent_operations.ts";
import type { Call, Operation } from "../operation.ts";
import { checkContext } from "../policy.ts";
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

/** The parts of the assistant's message that the client will add this stream to. */
function continuedParts(
  { messages, messageId, trigger }: UiRequest,
): UiPart[] | undefined {
  if (trigger === "regenerate-message") return undefined;
  const named = messages.findIndex(({ id }) => id === messageId);
  const at = named < 0 ? messages.length - 1 : named;
  if (messages[at].role !== "assistant") return undefined;
  checkMessage(messages, at);
  return messages[at].parts;
}

function threadOf({ input, caller }: Call<UiRequest>): string {
  return chatThreadId(input.id, caller.userId);
}

function submissionOf(call: Call<UiRequest>): Submission {
  const { messages, messageId, trigger, responses = {}, context } = call.input;
  const regenerates = trigger === "regenerate-message";
  const parts = continuedParts(call.input);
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
    },
    answers,
    shown: { calls, text },
    context,
    wants: regenerates ? "new" : "stored",
  };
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
    new UiEncoder(frames, submissionOf(call), continuedParts(call.input)),
  errorBody: ({ message, code }) => ({
    type: "error",
    errorText: message,
    code,
  }),
};
