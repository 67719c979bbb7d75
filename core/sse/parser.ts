/**
 * A synchronous parser of server-sent events (WHATWG HTML, section 9.2).
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { compact, Pieces } from "./pieces.ts";

/** One server-sent event. */
export interface SSEEvent {
  /** The event's name. The parser gives `message` when the stream names none. */
  event?: string;
  /** Its `data` lines, joined with line feeds. */
  data: string;
  /** The latest `id` of the stream, if it has sent one. */
  id?: string;
  /** The reconnection delay that came with this event, in milliseconds. */
  retry?: number;
}

/** Settings of the event parser. */
export interface SSEOptions {
  /**
   * The largest event or line; a larger one fails with `LLM_RESPONSE_TOO_LARGE`.
   * It is measured after decoding, a UTF-16 unit counting as one byte.
   * @default 33554432 (32 MiB)
   */
  maxEventBytes?: number;
}

/**
 * May handle the whole event that begins at `start`, in place of the parser.
 * Gives where that event ends, or 0 to leave it.
 */
export type Shortcut = (text: string, start: number) => number;

/** The error for a reply that is past one of its limits. */
export function tooLarge(limit: string): CogitatorError {
  return failure("LLM_RESPONSE_TOO_LARGE", `The reply exceeds ${limit}.`);
}

const KEEP_BOM = { ignoreBOM: true };
// Holds no state between calls, so every parser can share it.
let wholeDecoder: InstanceType<typeof TextDecoder> | undefined;

/** Turns bytes into events, wherever the reads are cut. */
export class SSEParser {
  /** The first characters of the stream, for error messages. */
  head: string = "";
  /** The size limit in force. */
  readonly limit: number;
  #onEvent: (event: SSEEvent) => void;
  #onStray: ((line: string) => void) | undefined;
  #shortcut: Shortcut | undefined;
  #splitDecoder: InstanceType<typeof TextDecoder> | undefined;
  /** The last read may have ended inside a character. */
  #split = false;
  /** The last read ended in CR, so a leading LF belongs to that line end. */
  #afterCR = false;
  #started = false;
  /** An unfinished line. It is never searched again, which keeps huge events linear. */
  #rest = new Pieces();
  /** The event's first `data` line, which is nearly always its only one. */
  #data: string | undefined;
  #moreData = new Pieces();
  #name = "";
  #id: string | undefined;
  #retry: number | undefined;

  /**
   * @param onStray Gets each line that is neither a comment nor a known field.
   * @param shortcut Is offered each place where an event may begin.
   */
  constructor(
    onEvent: (event: SSEEvent) => void,
    options?: SSEOptions,
    onStray?: (line: string) => void,
    shortcut?: Shortcut,
  ) {
    this.#onEvent = onEvent;
    this.#onStray = onStray;
    this.#shortcut = shortcut;
    this.limit = options?.maxEventBytes ?? 2 ** 25;
  }

  /** Parses one read. The bytes are not kept. */
  push(bytes: Uint8Array): void {
    if (!bytes.length) return;
    // A streaming decode is about three times slower, and on Node it slows its
    // decoder for good. Reads that begin and end between characters avoid it.
    const stream = bytes[bytes.length - 1] > 127;
    const text = stream || this.#split
      ? (this.#splitDecoder ??= new TextDecoder("utf-8", KEEP_BOM))
        .decode(bytes, { stream })
      : (wholeDecoder ??= new TextDecoder("utf-8", KEEP_BOM)).decode(bytes);
    this.#split = stream;
    if (text) this.#feed(text);
  }

  /** Ends the stream. A last event counts even with no blank line after it. */
  end(): void {
    this.#feed((this.#split ? this.#splitDecoder!.decode() : "") + "\n\n");
  }

  /** Throws if `size` is past the limit. */
  check(size: number): void {
    if (size > this.limit) throw tooLarge(`maxEventBytes (${this.limit})`);
  }

  #feed(text: string): void {
    if (this.head.length < 200) {
      if (!this.#started) text = text.replace(/^\uFEFF/, "");
      this.#started = true;
      this.head = compact(this.head + text.slice(0, 200 - this.head.length));
    }
    let start = this.#afterCR && text[0] === "\n" ? 1 : 0;
    this.#afterCR = text.charCodeAt(text.length - 1) === 13;
    // The next line ends, each searched for again only once it has been passed.
    let cr = -1;
    let lf = -1;
    while (start < text.length) {
      if (!this.#rest.length && !this.#name && this.#data === undefined) {
        const next = this.#shortcut?.(text, start);
        if (next) {
          start = next;
          continue;
        }
      }
      if (cr < start) cr = find(text, "\r", start);
      if (lf < start) {
        lf = text.charCodeAt(start) === 10 ? start : find(text, "\n", start);
      }
      const end = cr < lf ? cr : lf;
      if (end === text.length) {
        return this.check(this.#rest.add(text.slice(start)));
      }
      if (this.#rest.length) {
        const line = this.#rest.take() + text.slice(start, end);
        this.#line(line, 0, line.length);
      } else this.#line(text, start, end);
      start = lf === end + 1 && end === cr ? end + 2 : end + 1;
    }
  }

  #line(text: string, start: number, end: number): void {
    if (start === end) return this.#dispatch();
    this.check(end - start);
    let colon = start;
    while (colon < end && text.charCodeAt(colon) !== 58) colon++;
    const field = text.slice(start, colon);
    const value = text.slice(
      colon + (text.charCodeAt(colon + 1) === 32 ? 2 : 1),
      end,
    );
    if (field === "data") {
      if (this.#data === undefined) this.#data = value;
      else this.check(this.#data.length + this.#moreData.add(`\n${value}`));
    } else if (field === "event") this.#name = value;
    else if (field === "id") {
      if (!value.includes("\0")) this.#id = value;
    } else if (field === "retry") {
      if (/^\d+$/.test(value)) this.#retry = Number(value);
    } else if (field) this.#onStray?.(text.slice(start, end));
  }

  #dispatch(): void {
    const data = this.#data;
    const name = this.#name;
    this.#name = "";
    if (data === undefined) return;
    const event: SSEEvent = { event: name || "message", data };
    if (this.#moreData.length) event.data += this.#moreData.take();
    if (this.#id !== undefined) event.id = this.#id;
    if (this.#retry !== undefined) event.retry = this.#retry;
    this.#data = this.#retry = undefined;
    this.#onEvent(event);
  }
}

/** Where `char` next is, or else the end of `text`. */
function find(text: string, char: string, start: number): number {
  const at = text.indexOf(char, start);
  return at < 0 ? text.length : at;
}
