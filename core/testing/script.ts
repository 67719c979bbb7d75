/**
 * What a test tells a scripted model to say, and what it learns of each request.
 * @module
 */

import type { FinishReason } from "../protocol/chunk.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Message, WireFormat } from "../protocol/message.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Fault } from "./faults.ts";

/** A call for the model to make. */
export interface ScriptedToolCall {
  /** By default `call_1`, `call_2` and so on, over the life of the model. */
  id?: string;
  /** The tool's name. */
  name: string;
  /** A string is sent as it is, so it may be broken JSON. */
  arguments?: JsonObject | string;
}

/** One assistant turn. */
export interface ScriptedTurn {
  /**
   * A string is one delta, or one per word if `delayMs` is set. An iterable
   * gives the deltas, and an async one holds the stream open until it ends.
   */
  text?: string | Iterable<string> | AsyncIterable<string>;
  /** Sent before the text, and signed where the format signs it. */
  reasoning?: string;
  /** Sent after the text. */
  toolCalls?: ScriptedToolCall[];
  /** By default `tool-calls` if there are any, or else `stop`. */
  finishReason?: Exclude<FinishReason, "abort">;
  /** Counts left out are one token per four characters. `null` reports no usage. */
  usage?: Partial<Usage> | null;
  /** Milliseconds to wait between deltas. */
  delayMs?: number;
  /** How the reply goes wrong. */
  fault?: Fault;
}

/** The answer to one request: text, a whole turn, or a failure. */
export type ScriptedReply = string | ScriptedTurn | Fault;

/** One request, as the model received it. */
export interface ScriptedRequest {
  /** The format that it was read in. */
  format: WireFormat;
  /** The whole URL. */
  url: string;
  /** The headers, with names in lower case. */
  headers: Record<string, string>;
  /** The parsed body, in the provider's own shape. */
  body: JsonObject;
  /** The model's name, from the body or the URL. */
  model?: string;
  /** Whether a stream was asked for. */
  stream: boolean;
  /** The instructions that precede the conversation. */
  system?: string;
  /**
   * The conversation, the same in every format. The results of one turn's
   * calls share a message; each `result` is the text that the model reads.
   */
  messages: Message[];
  /** The names of the tools on offer. */
  tools: string[];
  /** Aborts if the caller hangs up before the reply has ended. */
  signal: AbortSignal;
}

/** Replies in order, one per request, or a function that answers each request. */
export type Script =
  | readonly ScriptedReply[]
  | ((request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>);
