/**
 * The vendors' own clients, pointed at a server from the harness.
 * @module
 */

import { HttpAgent } from "@ag-ui/client";
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import OpenAI from "openai";
import { eventually } from "../harness.ts";

export const protocols = ["ai-sdk", "ag-ui", "openai"];
export const PIXEL = "iVBORw0KGgo=";

const headersOf = (user) => user ? { "x-user": user } : {};

/** What the model was last given, as `role: content` lines. */
export const promptOf = ({ model }) =>
  model.requests.at(-1).messages.map(({ role, content, toolResults }) =>
    `${role}: ${toolResults?.map((r) => r.error ?? r.result) ?? content}`
  );

class ChatState {
  status = "ready";
  error = undefined;
  constructor(messages) {
    this.messages = messages;
  }
  pushMessage = (message) =>
    this.messages = [...this.messages, this.snapshot(message)];
  popMessage = () => this.messages = this.messages.slice(0, -1);
  replaceMessage = (at, message) =>
    this.messages = this.messages.with(at, this.snapshot(message));
  snapshot = (thing) => structuredClone(thing);
}

class Chat extends AbstractChat {}

/** `useChat` without React. It sends by itself whenever either of the SDK's rules says so. */
export function uiChat(
  { url },
  { user = "ann", id, messages = [], transport } = {},
) {
  const chat = new Chat({
    id,
    state: new ChatState(structuredClone(messages)),
    transport: new DefaultChatTransport({
      api: `${url}/agents/chat/ui`,
      headers: headersOf(user),
      fetch: (url, init) => (chat.bodies.push(init.body), fetch(url, init)),
      ...transport,
    }),
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) ||
      lastAssistantMessageIsCompleteWithToolCalls(state),
    onToolCall: ({ toolCall }) => void chat.askedToRun.push(toolCall),
    onFinish: ({ finishReason }) => void chat.finishes.push(finishReason),
  });
  return Object.assign(chat, {
    bodies: [],
    finishes: [],
    askedToRun: [],
    say: (text) => chat.sendMessage({ text }),
    /** The last message's parts, in short. */
    parts: () =>
      chat.lastMessage.parts.filter(({ type }) => type !== "step-start")
        .map(({ type, text, state }) => `${type}: ${text ?? state}`),
    part: (type) => chat.lastMessage.parts.findLast((p) => p.type === type),
    /** Decides all that waits, and waits for the request that the client then sends. */
    async decide(approved, reason) {
      const before = chat.finishes.length;
      for (const { state, approval } of chat.lastMessage.parts) {
        if (state !== "approval-requested") continue;
        await chat.addToolApprovalResponse({ ...approval, approved, reason });
      }
      await eventually(() => chat.finishes.length > before);
    },
  });
}

/** An `HttpAgent` whose methods give the events of their run. */
export function agUiAgent({ url }, { user = "ann", threadId } = {}) {
  const agent = new HttpAgent({
    url: `${url}/agents/chat/ag-ui`,
    headers: headersOf(user),
    threadId,
  });
  async function go(parameters) {
    const events = [];
    await agent.runAgent(parameters, {
      onEvent: ({ event }) => void events.push(event),
    });
    return events;
  }
  return Object.assign(agent, {
    go,
    say(content, parameters) {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return go(parameters);
    },
    /** Gives all that waits this payload, or with none cancels it. */
    entries: (payload) =>
      agent.pendingInterrupts.map(({ id }) => ({
        interruptId: id,
        status: payload === undefined ? "cancelled" : "resolved",
        payload,
      })),
    answer: (payload) => go({ resume: agent.entries(payload) }),
    lines: () =>
      agent.messages.map(({ role, content, toolCalls = [] }) =>
        `${role}: ${content ?? ""}` +
        toolCalls.map(({ function: f }) => f.name + f.arguments).join()
      ),
  });
}

export const openAi = ({ url }, options) =>
  new OpenAI({
    baseURL: `${url}/v1`,
    apiKey: "unused",
    defaultHeaders: headersOf("ann"),
    ...options,
  });
