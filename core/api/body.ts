/**
 * Reads a request's JSON body, whichever framework holds its bytes.
 * @module
 */

import { CogitatorError, failure } from "../protocol/error.ts";
import { invalid } from "./validate.ts";

/** Reads the whole body, or gives `undefined` as soon as it passes `limit` bytes. */
export type ReadBytes = (limit: number) => Promise<Uint8Array | undefined>;

/** Reads a header by its lower-case name. */
export type ReadHeader = (name: string) => string | null | undefined;

const DEFAULT_BODY_LIMIT = 1_048_576;
const JSON_TYPE = /^application\/([\w.+-]+\+)?json\s*(;|$)/i;
const CHARSET = /;\s*charset="?([^";\s]+)/i;

// It also drops a byte-order mark.
const utf8 = /* @__PURE__ */ new TextDecoder("utf-8", { fatal: true });

/**
 * Gathers a body in one block. A list of reads would keep a hundred bytes or
 * more for each, and any larger buffer that it is a view of.
 */
export class BodyBuffer {
  readonly #limit: number;
  #block = new Uint8Array(0);
  #size = 0;

  /** Makes room for at most `limit` bytes, as they come. */
  constructor(limit: number) {
    this.#limit = limit;
  }

  /** The body so far. */
  get bytes(): Uint8Array {
    return this.#block.subarray(0, this.#size);
  }

  /** Copies in one read, or gives `false` if that would pass the limit. */
  add(read: Uint8Array): boolean {
    const size = this.#size + read.length;
    if (size > this.#limit) return false;
    if (size > this.#block.length) {
      const { bytes } = this;
      this.#block = new Uint8Array(Math.min(size + this.#size, this.#limit));
      this.#block.set(bytes);
    }
    this.#block.set(read, this.#size);
    this.#size = size;
    return true;
  }
}

/** Whether a `Content-Type` names JSON. Browsers send other types across origins unasked. */
export function isJsonType(type: string | null | undefined): boolean {
  return JSON_TYPE.test(type ?? "");
}

/** The 415 for a body that is not JSON. */
export function notJson(): Error {
  return unsupported("Content-Type: application/json");
}

/** The fault of an app whose own code took a request's body before we could. */
export function alreadyRead(fix: string): Error {
  return failure(
    "CONFIGURATION_ERROR",
    `The request's body was read before it reached CogniKit. ${fix}`,
  );
}

function unsupported(fix: string): Error {
  return failure("UNSUPPORTED_MEDIA_TYPE", `Send the body with ${fix}.`);
}

function mediaFault(header: ReadHeader): Error | undefined {
  const type = header("content-type");
  if (!isJsonType(type)) return notJson();
  if (!/^(utf-?8|us-ascii)$/i.test(CHARSET.exec(type!)?.[1] ?? "utf-8")) {
    return unsupported("charset=utf-8");
  }
  if (!/^identity$/i.test(header("content-encoding") || "identity")) {
    return unsupported("no Content-Encoding");
  }
}

/**
 * Gives the parsed body, or `{}` if it is empty.
 * @throws {CogitatorError} For a 415, a 413 or a 400, in that order.
 */
export async function readJsonBody(
  header: ReadHeader,
  read: ReadBytes,
  limit: number = DEFAULT_BODY_LIMIT,
): Promise<unknown> {
  const fault = mediaFault(header);
  // Some clients label even an empty body, so only a first byte proves the fault.
  const allowed = fault ? 0 : limit;
  const bytes = Number(header("content-length")) > allowed
    ? undefined
    : await read(allowed).catch((error) => {
      throw error instanceof CogitatorError
        ? error
        : invalid("The body was cut short.");
    });
  if (!bytes) {
    throw fault ??
      failure("PAYLOAD_TOO_LARGE", `The body is larger than ${limit} bytes.`);
  }
  try {
    const text = utf8.decode(bytes);
    return text.trim() ? JSON.parse(text) : {};
  } catch (error) {
    throw invalid(
      error instanceof SyntaxError
        ? `The body is not valid JSON: ${error.message}`
        : "The body is not valid UTF-8.",
    );
  }
}
