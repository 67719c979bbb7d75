/**
 * All that is taken from the history that a front end sends.
 * @module
 */

import { checkInput } from "../../agents/attachments.ts";
import type { Input, InputPart } from "../../agents/messages.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { RunEvent } from "../../protocol/run.ts";
import type { AgentRunResponse } from "../wire.ts";

/** The newest user message. */
export interface SentMessage {
  /** The client's id for it. */
  id: string;
  /** Its text and attachments. */
  input: Input;
  /** The id of the message that it is an edit of, if that is another. */
  replaces?: string;
  /** The id of the user message before it, beyond which it cannot be stored. */
  follows?: string;
  /** The client's history is one branch of a tree, so stored messages that it lacks are of another. */
  branches?: boolean;
}

/** What a client says to an approval or a question. It counts only if that waits now. */
export interface SentAnswer {
  /** The id that it was asked under. */
  ticket: string;
  /** What it says, if that is a question. */
  value?: unknown;
  /** What it says, if that is an approval. */
  decision?: unknown;
  /** The user will not answer. */
  cancelled?: boolean;
}

/** How much of the reply the client has. This decides what it is sent, and never what runs. */
export interface Shown {
  /** By id, whether each tool call has its result. */
  calls: ReadonlyMap<string, boolean>;
  /** The text after the last of them. */
  text: string;
  /** How many of its pictures and files it has. */
  files?: number;
}

/** One request of a chat front end. */
export interface Submission {
  /** The thread of its conversation. */
  threadId: string;
  /** Absent if the client sends only answers. */
  message?: SentMessage;
  /** Its decisions and answers. */
  answers: SentAnswer[];
  /** What it has of the reply. */
  shown: Shown;
  /** Data for the model, already checked against `acceptContext`. */
  context?: JsonObject;
  /**
   * What it wants if the message has been answered: the `stored` reply, a `new`
   * one, or `either`, when its protocol cannot tell a retry from a regenerate.
   */
  wants: "stored" | "new" | "either";
  /** The same for each try of one request, if the protocol has such an id. */
  attempt?: string;
}

/** How a {@link Submission} ended. */
export interface Conclusion extends Omit<AgentRunResponse, Unsent | "usage"> {
  /** Absent if no run was needed. */
  usage?: AgentRunResponse["usage"];
  /** The run was cancelled before it had answered. */
  cancelled?: true;
  /** The reply, for a stream that had no run to follow. */
  events?: RunEvent[];
}

type Unsent = "output" | "reasoning" | "toolCalls" | "traceId";

/** Gives a user's parts as a run's input, and refuses a blank message before a stream opens. */
export function inputOf(parts: InputPart[]): Input {
  checkInput(parts);
  return parts.length === 1 && parts[0].type === "text" ? parts[0].text : parts;
}

/** The places of the user's messages in a history, newest first. */
export function userIndexes(messages: readonly { role: string }[]): number[] {
  return messages.flatMap(({ role }, i) => role === "user" ? i : []).reverse();
}
