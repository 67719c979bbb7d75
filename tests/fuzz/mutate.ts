/**
 * A seeded source of damaged input, and the loop that tries it.
 *
 * Each fuzzer runs a fixed number of cases. `FUZZ_SECONDS` runs each for that
 * long instead, and `FUZZ_SEED` picks other cases.
 * @module
 */

import process from "node:process";

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const SECONDS = Number(process.env.FUZZ_SECONDS ?? 0);

// deno-fmt-ignore
const WORDS = [
  "", " ", "\0", "a\0b", "\ud800", "x\udc00", "😀", "\uFEFF", "\r\n", "\u2028",
  "__proto__", "constructor", "toString", "length", "0", "-1", "1e999", "null",
  "{", "{}", "[]", '{"a":', '"', "\\", "%", "%ff", "../", "a/b~1", ":", "$&",
  "data:", "data:,", "data:text/plain;base64,!", "text/plain", "image/png",
  "[DONE]", "error", "\n\ndata: x\n\n", "$.__proto__.polluted", "$[9999999999]",
  "x".repeat(257), "😀".repeat(200), "[".repeat(100),
];
const NUMBERS = [0, -1, 1, 2, 0.5, 127, 128, 2 ** 31, 2 ** 53, 1e308, -1e308];
const nested = (depth) => depth ? { a: [nested(depth - 2)] } : 1;
// deno-fmt-ignore
const SHAPES = [
  null, true, false, [], {}, [null], [[]], [{}], nested(58), nested(200),
  { toString: 1, valueOf: 1 }, { length: 1e9 }, { "\ud800": {} },
  JSON.parse('{"__proto__":{"polluted":true}}'),
];
// deno-fmt-ignore
const SYNTAX = [
  "\n", "\r", "\r\n", "\n\n", ":", "data:", "data: ", "event: error\n", "id: ",
  "retry: 1", "\uFEFF", "\0", '"', "\\", "\\u", "\\ud83d", "{", "}", "[", "]",
  ",", " ", "é", "😀",
];

const utf8 = new TextEncoder();
const copy = (value) => JSON.parse(JSON.stringify(value));
const put = (owner, key, value) =>
  Object.defineProperty(owner, key, {
    value,
    enumerable: true,
    writable: true,
    configurable: true,
  });

/** Every `[owner, key]` inside `value`, to a depth that leaves {@link SHAPES} whole. */
function placesIn(value, depth = 10) {
  if (typeof value !== "object" || !value || !depth) return [];
  return Object.keys(value).flatMap((key) => [
    [value, key],
    ...placesIn(value[key], depth - 1),
  ]);
}

/** Random choices that depend on the seed alone. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** A whole number from 0 up to, but not including, `bound`. */
  below(bound: number): number {
    let bits = this.#state = this.#state + 0x9e3779b9 | 0;
    bits = Math.imul(bits ^ bits >>> 16, 0x85ebca6b);
    bits = Math.imul(bits ^ bits >>> 13, 0xc2b2ae35);
    return ((bits ^ bits >>> 16) >>> 0) % (bound || 1);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** Text that parsers and stores are known to trip on. */
  word(): string {
    return this.pick(WORDS);
  }

  /** Any awkward JSON value. */
  value() {
    return copy(this.pick(this.pick([WORDS, WORDS, NUMBERS, SHAPES])));
  }

  /** Offsets at which to cut `length` units into reads. */
  cuts(length: number): number[] {
    return Array.from({ length: this.below(8) }, () => this.below(length + 1))
      .sort((a, b) => a - b);
  }

  /** A copy of a JSON value with a few parts replaced, renamed, moved, repeated or gone. */
  json(valid) {
    const root = copy(valid);
    for (let edits = 1 + this.below(3); edits--;) {
      const places = placesIn(root);
      if (!places.length) break;
      const [owner, key] = this.pick(places);
      const [donor, donorKey] = this.pick(places);
      const other = copy(donor[donorKey]);
      const old = owner[key];
      const list = Array.isArray(owner);
      this.pick([
        () => put(owner, key, this.value()),
        () => put(owner, key, this.value()),
        () => put(owner, key, other),
        () => put(owner, key, typeof old === "string" ? this.text(old) : [old]),
        () => list ? owner.splice(+key, 1) : delete owner[key],
        () => list ? owner.splice(+key, 0, other) : put(owner, donorKey, other),
        () => list ? owner.push(copy(old)) : put(owner, this.word(), copy(old)),
      ])();
    }
    return root;
  }

  /** `valid` with one stretch replaced by an awkward word. */
  text(valid: string): string {
    const at = this.below(valid.length + 1);
    return valid.slice(0, at) + this.word() + valid.slice(at + this.below(4));
  }

  /** The bytes of `valid`, with a few stretches flipped, added, repeated or gone. */
  bytes(valid: string): Uint8Array {
    let bytes = [...utf8.encode(valid)];
    for (let edits = 1 + this.below(4); edits--;) {
      const at = this.below(bytes.length + 1);
      const from = this.below(bytes.length + 1);
      const [added, removed] = this.pick([
        [[this.below(256)], 1],
        [[...utf8.encode(this.pick(SYNTAX))], this.below(2)],
        [bytes.slice(from, from + this.below(200)), 0],
        [[], this.pick([1, 2, 20, Infinity])],
      ]);
      bytes = bytes.slice(0, at).concat(added, bytes.slice(at + removed));
    }
    return Uint8Array.from(bytes);
  }
}

/**
 * Runs `attempt(random, show)` many times, and fails with each distinct fault,
 * its seed and whatever was last given to `show`.
 */
export async function fuzz(cases: number, attempt): Promise<void> {
  const deadline = Date.now() + SECONDS * 1000;
  const faults = new Map();
  let count = 0;
  for (; SECONDS ? Date.now() < deadline : count < cases; count++) {
    const seed = SEED + count;
    let shown;
    try {
      await attempt(new Random(seed), (input) => shown = input);
      if ("polluted" in {}) throw new Error("Object.prototype was changed.");
    } catch (error) {
      const kind = error.message.replace(/\d+|".*"/g, "").slice(0, 80);
      if (faults.has(kind)) continue;
      const input = JSON.stringify(
        shown,
        (_, part) =>
          part instanceof Uint8Array ? new TextDecoder().decode(part) : part,
      );
      faults.set(kind, `FUZZ_SEED=${seed} ${input}\n${error.stack}`);
    }
  }
  if (SECONDS) console.log(`${count} cases`);
  if (faults.size) throw new Error([...faults.values()].join("\n\n"));
}
