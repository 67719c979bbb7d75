/**
 * Reads JSON while it is still being written, looking at each character once.
 * @module
 */

import { type JsonObject, MAX_JSON_DEPTH } from "./json.ts";

/** A value of which any part may be missing yet, and whose last string may be cut short. */
export type DeepPartial<T> = T extends readonly (infer Item)[]
  ? DeepPartial<Item>[]
  : T extends object ? { [Key in keyof T]?: DeepPartial<T[Key]> }
  : T;

interface Frame {
  container: JsonObject | unknown[];
  /** Where the value being read goes. */
  slot: string | number | undefined;
}

const STRUCTURE = /[^\s:]/g;
const STRING_BODY = /(?:[^"\\]+|\\[^u]|\\u[^]{4}){0,4096}/y;
const SCALAR_BODY = /[^\s,\]}]*/y;

/**
 * Builds an object or array from the pieces of its JSON text. Text around it,
 * such as a code fence, is skipped. It does not validate: at text that it cannot
 * read, or past 64 levels, the value stays as it was.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 *
 * const json = new PartialJson();
 * json.push('{"steps":["Boil","Po');
 * assert.deepEqual(json.value, { steps: ["Boil", "Po"] });
 * ```
 */
export class PartialJson<T = unknown> {
  /**
   * The value so far. It is one object that grows in place, which is what keeps
   * the work linear; clone it to keep a snapshot. A number appears once it is whole.
   */
  value: DeepPartial<T> | undefined;
  readonly #open: Frame[] = [];
  #reading: "structure" | "string" | "key" | "scalar" | "nothing" = "structure";
  /** The string or scalar so far. */
  #token = "";
  /** The start of an escape, or half a surrogate pair, that waits for its end. */
  #held = "";

  /** Takes the next piece of text. */
  push(piece: string): void {
    const text = this.#held + piece;
    this.#held = "";
    try {
      for (let at = 0; at < text.length && this.#reading !== "nothing";) {
        at = this.#reading === "structure"
          ? this.#structure(text, at)
          : this.#reading === "scalar"
          ? this.#scalar(text, at)
          : this.#string(text, at);
      }
    } catch {
      this.#reading = "nothing";
    }
  }

  #structure(text: string, from: number): number {
    STRUCTURE.lastIndex = from;
    if (!STRUCTURE.test(text)) return text.length;
    const at = STRUCTURE.lastIndex - 1;
    const char = text[at];
    const frame = this.#open.at(-1);
    if (char === "{" || char === "[") {
      if (this.#open.length === MAX_JSON_DEPTH) {
        throw new RangeError("Too deep");
      }
      const container = char === "{" ? {} : [];
      if (frame) this.#put(container);
      else this.value = container as DeepPartial<T>;
      this.#open.push({ container, slot: char === "[" ? 0 : undefined });
    } else if (!frame) {
      return at + 1;
    } else if (char === "}" || char === "]") {
      this.#open.pop();
      if (this.#open.length === 0) this.#reading = "nothing";
    } else if (char === ",") {
      frame.slot = Array.isArray(frame.container)
        ? frame.container.length
        : undefined;
    } else {
      this.#token = "";
      this.#reading = char !== '"'
        ? "scalar"
        : frame.slot === undefined
        ? "key"
        : "string";
      if (char !== '"') return at;
    }
    return at + 1;
  }

  #string(text: string, from: number): number {
    STRING_BODY.lastIndex = from;
    STRING_BODY.test(text);
    const end = STRING_BODY.lastIndex;
    const closed = text[end] === '"';
    let part: string = JSON.parse(`"${text.slice(from, end)}"`);
    const starved = !closed && text.length - end < 6 &&
      !/^[^\\]|^\\[^u]/.test(text.slice(end));
    if (starved) {
      const half = /[\ud800-\udbff]/.test(part.slice(-1)) ? part.slice(-1) : "";
      if (half) part = part.slice(0, -1);
      this.#held = half + text.slice(end);
    }
    this.#token += part;
    if (this.#reading === "string") this.#put(this.#token);
    else if (closed) this.#open.at(-1)!.slot = this.#token;
    if (closed) this.#reading = "structure";
    return closed ? end + 1 : starved ? text.length : end;
  }

  #scalar(text: string, from: number): number {
    SCALAR_BODY.lastIndex = from;
    SCALAR_BODY.test(text);
    const end = SCALAR_BODY.lastIndex;
    this.#token += text.slice(from, end);
    if (end < text.length) {
      this.#put(JSON.parse(this.#token));
      this.#reading = "structure";
    }
    return end;
  }

  #put(value: unknown): void {
    const { container, slot } = this.#open.at(-1)!;
    if (slot === undefined) throw new SyntaxError("A value with no key");
    if (slot !== "__proto__") (container as JsonObject)[slot] = value;
    else {
      const field = {
        value,
        enumerable: true,
        writable: true,
        configurable: true,
      };
      Object.defineProperty(container, slot, field);
    }
  }
}
