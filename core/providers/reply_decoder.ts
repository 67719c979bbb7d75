/**
 * Decodes the body of a successful response, whatever its format and framing.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import { type CogitatorError, failure } from "../protocol/error.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import type { WireFormat } from "../protocol/message.ts";
import type { Usage } from "../protocol/usage.ts";
import {
  type SSEEvent,
  type SSEOptions,
  SSEParser,
  tooLarge,
} from "../sse/parser.ts";
import { Pieces } from "../sse/pieces.ts";
import { DECODERS, formatOf } from "./formats.ts";
import { errorEvent, excerpt, throwIfError } from "./provider_error.ts";
import { type PayloadDecoder, Reply } from "./reply.ts";
import { ShapeParser } from "./shape_parser.ts";
import { toUsage } from "./token_counts.ts";
import { parseReply } from "./wire.ts";

/** Settings of a {@link ReplyDecoder}. */
export interface ReplyDecoderOptions extends SSEOptions {
  /** Named in errors. It is never trusted: the body shows what it is. */
  contentType?: string | null;
  /**
   * The longest body; a longer one fails with `LLM_RESPONSE_TOO_LARGE`.
   * @default 134217728 (128 MiB)
   */
  maxReplyBytes?: number;
}

/** The start of an object, or of Gemini's array of them. */
const JSON_START = /^\s*(\{|\[\s*(\{|$))/;

/**
 * Turns one 2xx body, events or plain JSON, into chunks. An error inside the
 * body is thrown, never emitted. An exception from `emit` passes through.
 */
export class ReplyDecoder {
  #reply: Reply;
  #parser: SSEParser;
  #shapes = new ShapeParser();
  #options: ReplyDecoderOptions;
  #format: WireFormat | undefined;
  #decode: PayloadDecoder | undefined;
  /** JSON outside any event: a whole reply, or Gemini's error in mid-stream. */
  #bare = new Pieces();
  /** Whether all so far is one JSON document, which needs no finish reason to be whole. */
  #whole: boolean | undefined;
  /** The body began as a page or as prose, whose lines may only look like JSON. */
  #foreign = false;
  #bytes = 0;
  #ending = false;
  #done = false;

  /** Starts on a new body. */
  constructor(
    emit: (chunk: StreamChunk) => void,
    options: ReplyDecoderOptions = {},
  ) {
    this.#reply = new Reply(emit);
    this.#options = options;
    this.#parser = new SSEParser(
      (event) => this.#event(event),
      options,
      (line) => this.#stray(line),
      (text, start) => this.#shortcut(text, start),
    );
  }

  /** Whether the finish chunks have been emitted, so that reading can stop. */
  get done(): boolean {
    return this.#done;
  }

  /** Grows with each event that shows the model at work; not with keep-alives. */
  get progress(): number {
    return this.#reply.progress;
  }

  /** The latest usage seen, which a failed or aborted reply has too. */
  get usage(): Usage | undefined {
    return toUsage(this.#reply.counts);
  }

  /** Decodes one read. The bytes are not kept. */
  push(bytes: Uint8Array): void {
    if (this.#done) return;
    const limit = this.#options.maxReplyBytes ?? 2 ** 27;
    const room = limit - this.#bytes;
    this.#bytes += bytes.length;
    this.#parser.push(bytes.length > room ? bytes.subarray(0, room) : bytes);
    if (bytes.length > room && !this.#done) {
      throw tooLarge(`maxReplyBytes (${limit})`);
    }
  }

  /** The body has ended: emits what is pending, or throws if the reply is not whole. */
  end(): void {
    if (this.#done) return;
    this.#ending = true;
    this.#parser.end();
    this.#flushBare();
    if (this.#done) return;
    const { choices } = this.#reply;
    if (
      this.#format && !this.#whole &&
      (!choices.length || choices.some((choice) => !choice.raw))
    ) throw truncated();
    this.#finish();
  }

  /** Takes an event of the learned shape straight from the read, unsplit. */
  #shortcut(text: string, start: number): number {
    const shapes = this.#shapes;
    const known = !this.#bare.length && !this.#done && shapes.read(text, start);
    if (!known || shapes.end - start > this.#parser.limit) return 0;
    this.#payload(known);
    return shapes.end;
  }

  #event({ event, data }: SSEEvent): void {
    if (this.#bare.length) this.#flushBare();
    if (this.#done) return;
    this.#whole = false;
    if (event === "error") throw errorEvent(data);
    const known = this.#shapes.parse(data);
    if (known) return this.#payload(known);

    if (/^\s*\[DONE]\s*$/.test(data)) return this.#finish();
    if (!JSON_START.test(data)) {
      // Proxies fail in plain words, and keep the line open with others, such as "ping".
      if (this.#format && /error/i.test(data)) throw errorEvent(data);
      return;
    }
    const json = parseReply(data);
    // Skipping a broken event would lose words unnoticed.
    if (!json) throw this.#broken(data);
    const deltas = this.#reply.deltas;
    this.#document(json);
    if (this.#reply.deltas > deltas && isObject(json)) {
      this.#shapes.learn(json, data);
    }
  }

  #stray(line: string): void {
    if (this.#done || this.#foreign && !this.#format) return;
    // Older llama.cpp servers fail with a field of their own.
    if (line.startsWith("error:")) throw errorEvent(line.slice(6));
    const first = !this.#bare.length;
    if (first && !JSON_START.test(line)) {
      if (line.trim()) this.#foreign = true;
      return;
    }
    this.#parser.check(this.#bare.add(`${line}\n`));
    // Gemini without `alt=sse` streams one long array.
    if (!first && line.trim()) this.#reply.progress++;
    if (first && line.endsWith("}")) this.#flushBare(true);
  }

  /** @param early More lines may follow, so text that does not parse is left. */
  #flushBare(early?: boolean): void {
    if (!this.#bare.length || this.#done) return;
    const text = this.#bare.take();
    const json = parseReply(text.trim());
    if (!json) {
      if (early) return void this.#bare.add(text);
      throw this.#broken(text);
    }
    this.#whole = this.#whole === undefined;
    this.#document(json, true);
  }

  #document(json: unknown, bare?: boolean): void {
    for (const payload of Array.isArray(json) ? json : [json]) {
      if (isObject(payload) && !this.#done) this.#payload(payload, bare);
    }
  }

  #payload(payload: JsonObject, bare?: boolean): void {
    const reply = this.#reply;
    if (!this.#decode) {
      this.#format = formatOf(payload);
      if (this.#format) this.#decode = DECODERS[this.#format](reply);
      // A proxy may send metadata of its own ahead of a provider's events.
      else if (payload.type === "metadata") DECODERS.cognikit(reply)(payload);
    }
    this.#decode?.(payload, bare);
    throwIfError(payload);
    if (reply.ended) this.#finish();
  }

  #finish(): void {
    if (!this.#format || !this.#reply.choices.length) throw this.#noReply();
    this.#done = true;
    this.#reply.finish(this.#format);
  }

  #noReply(): CogitatorError {
    const type = this.#options.contentType ?? "no content type";
    const start = excerpt(this.#parser.head);
    return failure(
      "LLM_INVALID_RESPONSE",
      `The response (${type}) holds no model reply. It starts: ${start}`,
    );
  }

  #broken(json: string): CogitatorError {
    if (this.#foreign && !this.#format) return this.#noReply();
    return this.#ending ? truncated() : failure(
      "LLM_INVALID_RESPONSE",
      `An event of the reply is not valid JSON. It starts: ${excerpt(json)}`,
    );
  }
}

/** The error for a body that ended before its reply did. */
export function truncated(cause?: unknown): CogitatorError {
  return failure(
    "LLM_STREAM_TRUNCATED",
    "The reply was cut: the connection closed before it was complete.",
    { retryable: true, cause },
  );
}
