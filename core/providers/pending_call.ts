/**
 * A tool call whose arguments are still arriving.
 * @module
 */

import {
  isObject,
  isTooDeep,
  type JsonObject,
  MAX_JSON_DEPTH,
} from "../protocol/json.ts";
import { append } from "../sse/pieces.ts";
import { parseReply } from "./wire.ts";

/** An id for a call that came with none. It is no secret, so it needs no `crypto`, which some runtimes lack. */
export function madeUpId(): string {
  const digits = () => Math.random().toString(36).slice(2);
  return `ck_${digits()}${digits()}`;
}

/** Gathers a call's arguments, in time linear in their length. */
export class PendingCall {
  /** The id that callers see. Empty until the call is announced. */
  id: string = "";
  /** The provider's id, which may be empty or repeated. */
  sentId: string = "";
  /** The tool's name. */
  name: string = "";
  /** The arguments so far. Reading into it would copy it, so only append. */
  text: string = "";
  /** The provider never finished it, whatever the text looks like. */
  broken: boolean = false;
  /** Provider fields to send back beside the call. */
  extra: JsonObject | undefined;
  #depth = 0;
  #inString = false;
  #escaped = false;

  /** Whether every bracket so far is closed, so that more text cannot belong to it. */
  get balanced(): boolean {
    return this.text !== "" && this.#depth === 0;
  }

  /** Adds JSON text, or a parsed value, and gives the text that was added. */
  append(piece: unknown): string {
    if (typeof piece !== "string") {
      if (piece === undefined || piece === null) return "";
      if (!isTooDeep(piece)) return this.append(JSON.stringify(piece));
      this.broken = true;
      return "";
    }
    // Most of a long argument is the plain inside of a string.
    const plain = this.#inString && !this.#escaped && !/["\\]/.test(piece);
    for (let at = 0; !plain && at < piece.length; at++) {
      const char = piece[at];
      if (this.#escaped) this.#escaped = false;
      else if (char === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = char === "\\";
      else if (char === "}" || char === "]") this.#depth--;
      else if (char === "{" || char === "[") {
        if (++this.#depth > MAX_JSON_DEPTH) this.broken = true;
      }
    }
    this.text = append(this.text, piece);
    return piece;
  }

  /** The arguments, or `undefined` unless they are a whole JSON object. */
  parse(): JsonObject | undefined {
    if (this.broken) return undefined;
    const value = parseReply(this.text.trim() || "{}");
    // Some models write `null` for a tool with no parameters.
    return value === null ? {} : isObject(value) ? value : undefined;
  }
}
