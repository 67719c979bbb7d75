/**
 * The provider's side of a wire format. It shares no code with the client's
 * side, so that each is a check on the other.
 * @module
 */

import type { FinishReason } from "../../protocol/chunk.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { Usage } from "../../protocol/usage.ts";
import { hashOf } from "../../runs/places.ts";
import type { Conversation } from "./conversation.ts";

/** A reply in the course of being written. */
export interface Draft {
  /** Numbers the reply, for its ids. */
  serial: number;
  /** The model's name, as requested. */
  model: string;
  /** The request's body. */
  request: JsonObject;
  /** The reasoning, or nothing. */
  reasoning: string;
  /** The text so far. */
  text: string;
  /** The calls, with their arguments as JSON text. */
  calls: { id: string; name: string; arguments: string }[];
  /** Why the reply will end. */
  finishReason: Exclude<FinishReason, "abort">;
  /** Gives the usage so far, which then counts as reported. */
  report(): Usage | undefined;
}

/** Gives the events of each stage of one stream. The stages come in this order. */
export interface StreamWriter {
  /** Opens the reply, and sends its reasoning. */
  start(): string;
  /** Sends a piece of text, which is not empty. */
  text(delta: string): string;
  /** Closes the text, and sends the calls. */
  calls(): string;
  /** Ends the reply. */
  end(): string;
}

/** An error, before it is put in a format's words. */
export interface WireError {
  /** The HTTP status that it has, or would have had. */
  status: number;
  /** What it says. */
  message: string;
  /** The provider's own code. */
  code?: string;
  /** The wait that it asks for. */
  retryAfterMs?: number;
}

/** One format, as its provider speaks it. */
export interface Wire {
  /** Reads a body into `into`, and notes there whatever the provider would refuse. */
  read(body: JsonObject, into: Conversation, model: string): void;
  /** Starts a streamed reply. */
  stream(draft: Draft): StreamWriter;
  /** Gives a reply as one JSON body. */
  whole(draft: Draft): JsonObject;
  /** Gives the body of an HTTP error. */
  error(error: WireError): JsonObject;
  /** Gives an error inside a stream, if that is more than its body as `data`. */
  errorEvent?(error: WireError): string;
  /** The keep-alive, if it is not a comment. */
  ping?: string;
}

/** Gives an unnamed server-sent event. */
export function data(payload: unknown): string {
  return `data: ${JSON.stringify(payload)}\n\n`;
}

/** Gives a server-sent event that is named for its payload's type. */
export function named(type: string, fields?: JsonObject): string {
  return `event: ${type}\n${data({ type, ...fields })}`;
}

/** Splits a call's arguments, as providers do, without regard to their syntax. */
export function fragments(text: string): string[] {
  const half = text.length >> 1;
  return [text.slice(0, half), text.slice(half)].filter(Boolean);
}

/** Parses a call's arguments, if they are a JSON object. */
export function parseArguments(text: string): JsonObject | undefined {
  try {
    const value = JSON.parse(text || "{}");
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Begins every signature that a scripted model issues. */
export const SIGNED = "scripted";

/** Signs text. Any scripted model can check the result, even in another process. */
export function sign(text: string): string {
  return SIGNED + (hashOf(text) >>> 0).toString(16).padStart(8, "0");
}
