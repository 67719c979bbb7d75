/**
 * A conversation's state, for user interfaces.
 * @module
 */

import { addChunk, type Draft, emptyDraft } from "../chat/reply.ts";
import type { StreamChunk } from "../protocol/chunk.ts";
import type { Message } from "../protocol/message.ts";
import type { Usage } from "../protocol/usage.ts";
import { buildMachine } from "./build_machine.ts";
import {
  errorText,
  type LifecycleEvent,
  type LifecycleMachine,
  stateAfter,
} from "./lifecycle.ts";

/** What {@link chatMachine} holds. */
export interface ChatMachineContext {
  /** The messages that were sent and, once it has ended, the first choice's reply. */
  messages: readonly Message[];
  /** The first choice's text so far. */
  streamBuffer: string;
  /** Every choice so far, by index: its text, reasoning, calls and finish reason. */
  choices: Draft;
  /** Tokens used, once the provider has reported them. */
  usage: Usage | undefined;
  /** Why the reply failed, in the `error` state. */
  error: string | undefined;
}

/** What {@link chatMachine} takes. `SEND` is ignored while a reply is under way. */
export type ChatMachineEvent =
  | { type: "SEND"; messages: readonly Message[] }
  | LifecycleEvent;

function initial(): ChatMachineContext {
  return {
    messages: [],
    streamBuffer: "",
    choices: emptyDraft(),
    usage: undefined,
    error: undefined,
  };
}

/** Adds a chunk to a copy of its choice, so that earlier snapshots stay as they were. */
function withChunk(draft: Draft, chunk: StreamChunk): Draft {
  const choices = { ...draft };
  const index = chunk.index ?? 0;
  if (draft[index]) {
    const message = { ...draft[index].message };
    choices[index] = { ...draft[index], message };
    if (chunk.type === "media") {
      choices[index].media = [...draft[index].media ?? []];
    } else if (chunk.type !== "text-delta") {
      message.reasoning &&= message.reasoning.map((block) => ({ ...block }));
      message.toolCalls &&= [...message.toolCalls];
      message.toolResults &&= [...message.toolResults];
    }
  }
  addChunk(choices, chunk);
  return choices;
}

/** Keeps an aborted reply's text, but not its calls, which nobody will answer. */
function withPartial(
  { messages, streamBuffer }: ChatMachineContext,
): readonly Message[] {
  return streamBuffer
    ? [...messages, { role: "assistant", content: streamBuffer }]
    : messages;
}

function update(
  context: ChatMachineContext,
  event: ChatMachineEvent,
): Partial<ChatMachineContext> {
  switch (event.type) {
    case "SEND":
      return { ...initial(), messages: event.messages };
    case "CHUNK": {
      const { chunk } = event;
      if (chunk.type === "error") return { error: chunk.error };
      const choices = withChunk(context.choices, chunk);
      return {
        choices,
        streamBuffer: choices[0].message.content,
        usage: chunk.type === "finish" && chunk.usage || context.usage,
        messages: stateAfter(chunk) === "aborted"
          ? withPartial(context)
          : context.messages,
      };
    }
    case "DONE": {
      const { message, media } = context.choices[0];
      return message.content || message.toolCalls || media
        ? { messages: [...context.messages, message] }
        : {};
    }
    case "ABORT":
      return { messages: withPartial(context) };
    case "ERROR":
      return { error: errorText(event.error) };
    default:
      return {};
  }
}

/**
 * An XState machine for one conversation:
 * `idle → connecting → streaming → done | error | aborted`. It makes no
 * request; send it the chunks of `runChat` or `streamChat`.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { createActor } from "xstate";
 * const chat = createActor(chatMachine).start();
 * chat.send({ type: "SEND", messages: [{ role: "user", content: "Ping" }] });
 * chat.send({ type: "CHUNK", chunk: { type: "text-delta", textDelta: "Pong" } });
 * assert.equal(chat.getSnapshot().context.streamBuffer, "Pong");
 * ```
 */
export const chatMachine: LifecycleMachine<
  ChatMachineContext,
  ChatMachineEvent
> = /* @__PURE__ */ buildMachine<ChatMachineContext, ChatMachineEvent>({
  id: "chat",
  start: "SEND",
  initial,
  update,
});
