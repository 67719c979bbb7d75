/**
 * Reading, adding to, cancelling and deleting threads.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import { requireUser } from "./caller.ts";
import type { ThreadMessageRole } from "./context.ts";
import type { Call, Operation } from "./operation.ts";
import { checkRole, touchable } from "./policy.ts";
import {
  BOOLEAN,
  listOf,
  MEDIA,
  NUMBER,
  OBJECT,
  object,
  oneOf,
  PAGE,
  type PageQuery,
  PAUSE_FIELDS,
  STRING,
  TEXT,
  TOOL_CALL,
} from "./schemas.ts";

/** The body of `POST /threads/:id/messages`. */
export interface AddMessageRequest {
  /** One of the server's `threadMessageRoles`. */
  role: ThreadMessageRole;
  /** The words. */
  content: string;
  /** Stored with the message, and never sent to the model. */
  metadata?: JsonObject;
}

const TIMES = { createdAt: NUMBER, updatedAt: NUMBER };

const STORED_PART = object({ type: STRING }, {
  text: STRING,
  image_url: OBJECT,
  image_base64: OBJECT,
  url: STRING,
  data: STRING,
  fileId: STRING,
  mediaType: STRING,
  filename: STRING,
});

const MESSAGE = object({
  id: STRING,
  role: oneOf("system", "user", "assistant", "tool"),
  content: { anyOf: [STRING, listOf(STORED_PART)] },
  createdAt: NUMBER,
  tokenCount: NUMBER,
}, {
  name: STRING,
  toolCallId: STRING,
  toolCalls: listOf(TOOL_CALL),
  metadata: OBJECT,
  reasoning: STRING,
  media: MEDIA,
  error: STRING,
  decision: OBJECT,
  streamed: BOOLEAN,
});

const SUMMARY = object(
  { id: STRING, status: oneOf("idle", "running", "paused"), ...TIMES },
  { title: STRING, agent: STRING },
);

async function needMemory({ api }: Call): Promise<void> {
  if (await api.runtime.getMemory()) return;
  throw failure(
    "UNAVAILABLE",
    "Threads need a store: pass one as new Cogitator({ memory }).",
  );
}

const threadId = ({ params }: Call): string => params.id;

const listThreads: Operation<PageQuery> = {
  name: "listThreads",
  summary: "List the caller's threads, the latest first",
  group: "threads",
  method: "GET",
  path: "/threads",
  find(call) {
    requireUser(call);
    return needMemory(call);
  },
  input: PAGE,
  async handle(call) {
    const { limit, cursor } = call.input;
    const userId = requireUser(call);
    const page = await call.api.runtime.threads.list({ userId, limit, cursor });
    const threads = await touchable(call, page.threads, ({ id }) => id);
    return { ...page, threads };
  },
  answer: object(
    { threads: listOf(SUMMARY) },
    { nextCursor: STRING },
  ),
};

const getThread: Operation<PageQuery> = {
  name: "getThread",
  summary: "Read a thread's messages, and what it waits for",
  group: "threads",
  method: "GET",
  path: "/threads/:id",
  find: needMemory,
  input: PAGE,
  threadId,
  handle: ({ api, caller: { userId }, params, input: { limit, cursor } }) =>
    api.runtime.threads.get(params.id, { userId, limit, cursor }),
  answer: object(
    { id: STRING, messages: listOf(MESSAGE), ...TIMES },
    {
      nextCursor: STRING,
      agent: STRING,
      running: BOOLEAN,
      streamId: STRING,
      pausedRunIds: listOf(STRING),
      ...PAUSE_FIELDS,
    },
  ),
};

const addMessage: Operation<AddMessageRequest> = {
  name: "addMessage",
  summary: "Add a message to a thread",
  group: "threads",
  method: "POST",
  path: "/threads/:id/messages",
  find: needMemory,
  input: object({ role: STRING, content: TEXT }, { metadata: OBJECT }),
  check: ({ api, input }) => checkRole(api, input.role, "role"),
  threadId,
  startsWork: true,
  async handle({ api, caller: { userId }, params, input, request }) {
    const { role, content, metadata } = input;
    const message = { role, content, metadata };
    await api.runtime.threads.add(params.id, message, { userId, request });
    return { success: true };
  },
  status: 201,
  answer: object({ success: BOOLEAN }),
};

const deleteThread: Operation = {
  name: "deleteThread",
  summary: "Stop a thread's run, and erase the thread",
  group: "threads",
  method: "DELETE",
  path: "/threads/:id",
  find: needMemory,
  threadId,
  async handle(call) {
    const { api, caller: { userId }, params } = call;
    await api.runtime.threads.delete(params.id, { userId });
  },
  status: 204,
};

// Runs have threads even with no store, so this one needs none.
const cancelThread: Operation = {
  name: "cancelThread",
  summary: "Stop a thread's run",
  group: "threads",
  method: "POST",
  path: "/threads/:id/cancel",
  threadId,
  handle: ({ api, caller: { userId }, params }) =>
    api.runtime.threads.cancel(params.id, { userId }),
  answer: object({ cancelled: BOOLEAN }),
};

/** The rows under `/threads`. */
export const threadOperations: readonly Operation[] = [
  listThreads,
  getThread,
  addMessage,
  deleteThread,
  cancelThread,
];
