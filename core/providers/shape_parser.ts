/**
 * Parses a run of events that share one JSON shape, faster than `JSON.parse`.
 *
 * From a parsed event it builds a regular expression that matches only an event
 * of valid JSON with the same keys in the same order. A match is written into
 * that same object, so decoders cannot tell the two paths apart.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import { compact } from "../sse/pieces.ts";

const PLAIN = '[^"\\\\\\0-\\x1f]*';
// The bound on escapes bounds the matcher's stack.
const STRING =
  `${PLAIN}(?:\\\\(?:["\\\\/bfnrt]|u[\\da-fA-F]{4})${PLAIN}){0,999}`;
const NUMBER = "-?(?:0|[1-9]\\d*)(?:\\.\\d+)?(?:[eE][+-]?\\d+)?";
/** Past this, the envelope is too small a part of an event to matter. */
const MAX_LENGTH = 2048;
const EVENT_START = "(?:event: (?!error)[\\w.]+\\n)?data: ?";
const EVENT_END = " *\\r?\\n\\r?\\n";
/** Fields that say what a payload is, and so belong to its shape. */
const KIND_FIELD = /^(type|object)$/;
const WORD = /^[\w.-]+$/;

/** Top-level scalars that no decoder reads. They are checked but not updated. */
export const UNREAD_FIELD: RegExp =
  /^(id|created|model|obfuscation|sequence_number|system_fingerprint|service_tier|modelVersion|responseId)$/;

// Patterns hold no ids or text, so replies share them and few are ever compiled.
const patterns = new Map<string, RegExp>();

/** Where one captured value goes. */
interface Slot {
  owner: JsonObject;
  key: string;
  numeric: boolean;
  /** The JSON text last written there. Most values repeat. */
  text: string | null;
}

/** Remembers one shape at a time. */
export class ShapeParser {
  /** Where the event that {@link ShapeParser.read} last matched ends. */
  end: number = 0;
  #pattern: RegExp | undefined;
  #value: JsonObject | undefined;
  #slots: Slot[] = [];
  #misses = 1;
  /** Compiling is slow, so a stream of ever new shapes gets only so many. */
  #compiles = 16;

  /** Gives what `JSON.parse` would, valid until the next call; or `undefined` for another shape. */
  parse(json: string): JsonObject | undefined {
    if (!this.#pattern || json.length > MAX_LENGTH || /[\r\n]/.test(json)) {
      return undefined;
    }
    return this.read(`data:${json}\n\n`, 0);
  }

  /** Like {@link ShapeParser.parse}, for a whole server-sent event that begins at `start`. */
  read(events: string, start: number): JsonObject | undefined {
    const pattern = this.#pattern;
    if (!pattern) return undefined;
    pattern.lastIndex = start;
    const match = pattern.exec(events);
    if (!match) return undefined;
    this.end = pattern.lastIndex;
    const slots = this.#slots;
    for (let at = 0; at < slots.length; at++) {
      const slot = slots[at];
      let text = match[at + 1];
      if (text === slot.text) continue;
      // V8 copies a shorter substring by itself.
      if (text.length > 12) text = compact(text);
      slot.text = text;
      slot.owner[slot.key] = slot.numeric
        ? Number(text)
        : text.includes("\\")
        ? JSON.parse(`"${text}"`)
        : text;
    }
    this.#misses = 0;
    return this.#value;
  }

  /** Offers the parsed form of an event that `parse` missed. It may be kept and changed. */
  learn(value: JsonObject, json: string): void {
    // At once, and then at the 2nd, 4th, 8th... miss in a row: one odd event does
    // not displace a good shape, and a stream with no steady shape wastes little.
    const misses = ++this.#misses;
    if (misses < 2 || misses & (misses - 1) || json.length > MAX_LENGTH) return;
    // Fixed spacing matches faster than optional. A wrong guess only misses.
    const colon = /^\{"\w+": /.test(json) ? ": " : ":";
    const comma = /, "\w+":/.test(json) ? ", " : ",";
    const slots: Slot[] = [];
    const describe = (owner: JsonObject): string => {
      const list = Array.isArray(owner);
      const members = Object.keys(owner).map((key) => {
        const item = owner[key];
        const numeric = typeof item === "number";
        let source: string;
        if (!numeric && typeof item !== "string") {
          source = item && item !== true
            ? describe(item as JsonObject)
            : `${item}`;
        } else if (!numeric && KIND_FIELD.test(key)) source = literal(item);
        else {
          if (owner === value && UNREAD_FIELD.test(key)) {
            source = numeric ? NUMBER : PLAIN;
          } else {
            slots.push({ owner, key, numeric, text: null });
            source = `(${numeric ? NUMBER : STRING})`;
          }
          if (!numeric) source = `"${source}"`;
        }
        return list ? source : `${literal(key)}${colon}${source}`;
      }).join(comma);
      // Anthropic pads each event with spaces before its last brace.
      return list
        ? `\\[${members}]`
        : `\\{${members}${owner === value ? " *" : ""}}`;
    };
    const source = `${EVENT_START}${describe(value)}${EVENT_END}`;
    let pattern = patterns.get(source);
    if (!pattern) {
      if (slots.length > 32 || this.#compiles-- <= 0) return;
      if (patterns.size >= 128) patterns.clear();
      patterns.set(source, pattern = new RegExp(source, "y"));
    }
    this.#pattern = pattern;
    this.#value = value;
    this.#slots = slots;
  }
}

/** Matches `word` as a JSON string, or nothing if it would need escapes. */
function literal(word: string): string {
  return WORD.test(word) ? `"${word.replaceAll(".", "\\.")}"` : "[]";
}
