/**
 * `POST /agents/:name/ag-ui`: AG-UI's `RunAgentInput`.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import type { InputPart } from "../../agents/messages.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import { findAgent } from "../agent_operations.ts";
import { statusOf } from "../errors.ts";
import type { Call, Operation } from "../operation.ts";
import { checkContext } from "../policy.ts";
import { ANY, ID, listOf, object, oneOf, STRING } from "../schemas.ts";
import { AgUiEncoder, runError } from "./ag_ui_encoder.ts";
import { byType, messageCheck, orNull, rowOf } from "./common.ts";
import { converse } from "./converse.ts";
import { chatThreadId, checkChatId } from "./ids.ts";
import {
  type Conclusion,
  inputOf,
  type Shown,
  type Submission,
  userIndexes,
} from "./submission.ts";

interface AgUiPart {
  type: string;
  text?: string;
  source?: { type: "data" | "url" | "file"; value: string; mimeType?: string };
  metadata?: { filename?: unknown };
}

interface AgUiMessage {
  id: string;
  role: string;
  content?: string | AgUiPart[] | null;
  toolCalls?: { id: string }[] | null;
  toolCallId?: string;
}

/** The fields that are read of the body of `POST /agents/:name/ag-ui`. */
export interface AgUiRequest {
  /** The conversation's id. */
  threadId: string;
  /** The client's id for this request. */
  runId: string;
  /** The conversation so far, or only its end. */
  messages: AgUiMessage[];
  /** Data for the model. Each `description` is a key that the server must accept. */
  context?: { description: string; value: unknown }[] | null;
  /** Answers to the interrupts that ended the last run. */
  resume?: { interruptId: string; status: string; payload?: unknown }[] | null;
}

const MEDIA = ["image", "audio", "video", "document"];
const SOURCED = object({
  source: object(
    { type: oneOf("data", "url", "file"), value: STRING },
    { mimeType: orNull(STRING) },
  ),
});
const PART = byType(object({ type: oneOf("text", ...MEDIA) }), {
  text: object({ text: STRING }),
  ...Object.fromEntries(MEDIA.map((type) => [type, SOURCED])),
});
const checkUserMessage = messageCheck(
  object({ content: { anyOf: [STRING, listOf(PART)] } }),
);

function toInputPart({ type, text, source, metadata }: AgUiPart): InputPart {
  if (type === "text") return { type, text: text! };
  const { type: kind, value, mimeType } = source!;
  return {
    type: type === "image" ? type : "file",
    [kind === "file" ? "fileId" : kind]: value,
    ...mimeType && { mediaType: mimeType },
    ...typeof metadata?.filename === "string" &&
      { filename: metadata.filename },
  };
}

function shownOf(reply: AgUiMessage[]): Shown {
  const calls = new Map<string, boolean>();
  let text = "";
  for (const { role, content, toolCalls, toolCallId } of reply) {
    if (role === "tool" && toolCallId) calls.set(toolCallId, true);
    if (role !== "assistant") continue;
    if (typeof content === "string") text += content;
    for (const { id } of toolCalls ?? []) {
      calls.set(id, false);
      text = "";
    }
  }
  return { calls, text };
}

function contextOf({ context }: AgUiRequest): JsonObject | undefined {
  if (!context?.length) return undefined;
  const values = new Map<string, unknown[]>();
  for (const { description, value } of context) {
    if (!values.has(description)) values.set(description, []);
    values.get(description)!.push(value);
  }
  return Object.fromEntries(
    [...values].map(([key, all]) => [key, all.length > 1 ? all : all[0]]),
  );
}

function threadOf({ input, caller }: Call<AgUiRequest>): string {
  return chatThreadId(input.threadId, caller.userId);
}

function submissionOf(call: Call<AgUiRequest>): Submission {
  const { messages, resume, runId } = call.input;
  const [newest = -1, previous] = userIndexes(messages);
  if (newest >= 0) checkUserMessage(messages, newest);
  const content = messages[newest]?.content;
  return {
    threadId: threadOf(call),
    message: messages[newest] && {
      id: messages[newest].id,
      input: inputOf(
        typeof content === "string"
          ? [{ type: "text", text: content }]
          : content!.map(toInputPart),
      ),
      follows: messages[previous]?.id,
    },
    answers: (resume ?? []).map(({ interruptId, status, payload }) => ({
      ticket: interruptId,
      value: payload,
      decision: isObject(payload)
        ? {
          ...payload,
          ...payload.editedArgs != null &&
            { updatedArguments: payload.editedArgs },
        }
        : payload,
      cancelled: status === "cancelled",
    })),
    shown: shownOf(messages.slice(newest + 1)),
    context: contextOf(call.input),
    wants: "either",
    attempt: runId,
  };
}

/** `POST /agents/:name/ag-ui`. */
export const agUiRun: Operation<AgUiRequest, Conclusion, AnyAgent> = {
  ...rowOf("ag-ui"),
  name: "agUiRun",
  summary: "Run an agent for an AG-UI client",
  method: "POST",
  path: "/agents/:name/ag-ui",
  find: findAgent,
  input: object({
    threadId: ID,
    runId: ID,
    messages: listOf(object({ id: STRING, role: STRING }, {
      content: ANY,
      toolCalls: orNull(listOf(object({ id: STRING }))),
    })),
  }, {
    context: orNull(listOf(object({ description: STRING, value: ANY }))),
    resume: orNull(listOf(object(
      { interruptId: STRING, status: oneOf("resolved", "cancelled") },
      { payload: ANY },
    ))),
  }),
  check(call) {
    checkChatId(call, call.input.threadId, "threadId");
    checkContext({ ...call, input: { context: contextOf(call.input) } });
  },
  threadId: threadOf,
  startsWork: true,
  handle(call, agent) {
    const { resume, runId } = call.input;
    return converse(call, agent, submissionOf(call)).catch((error) => {
      // The protocol wants a resume that does not fit refused by an event.
      if (resume?.length && [400, 409].includes(statusOf(error))) {
        call.sink?.event({ type: "start", runId, messageId: runId });
      }
      throw error;
    });
  },
  stream: (frames, call) =>
    new AgUiEncoder(frames, submissionOf(call), call.input),
  errorBody: runError,
};
