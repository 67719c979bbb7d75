import assert from "node:assert/strict";
import * as fc from "fast-check";
import { PartialJson } from "./partial_json.ts";

function read(text, sizes, seen = () => {}) {
  const json = new PartialJson();
  for (let at = 0, i = 0; at < text.length; i++) {
    json.push(text.slice(at, at += sizes[i % sizes.length]));
    seen(json.value);
  }
  return json.value;
}

/** Whether `part` says nothing that `whole` does not. */
function isStartOf(part, whole) {
  if (typeof part === "string") {
    return whole.startsWith(part) &&
      (part.isWellFormed() || !whole.isWellFormed());
  }
  if (typeof part !== "object" || part === null) return Object.is(part, whole);
  return Object.keys(part).every((key) =>
    Object.hasOwn(whole, key) && isStartOf(part[key], whole[key])
  );
}

const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
const escapeAll = (text) =>
  text.replace(
    /[^\0-\x7f]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

Deno.test("PartialJson ends as JSON.parse does however the text is cut, and is never wrong on the way", async () => {
  await fc.assert(
    fc.property(
      fc.array(fc.jsonValue({ stringUnit: "binary", maxDepth: 4 })),
      fc.constantFrom(0, 2),
      fc.boolean(),
      sizes,
      (value, indent, escaped, sizes) => {
        const plain = JSON.stringify({ value }, null, indent);
        const text = escaped ? escapeAll(plain) : plain;
        const whole = JSON.parse(text);
        assert.deepEqual(
          read(text, sizes, (part) => assert.ok(isStartOf(part, whole))),
          whole,
        );
      },
    ),
    { seed: 3, numRuns: 500 },
  );
});

Deno.test("PartialJson neither throws nor hangs on text that is not JSON", async () => {
  const noise = fc.array(
    fc.constantFrom(...'{}[]",:\\u0a1 \n-e'.split(""), "true", "\\ud83d"),
    { maxLength: 40 },
  );
  await fc.assert(
    fc.property(noise, sizes, (parts, sizes) => {
      const text = `{${parts.join("")}`;
      assert.equal(typeof read(text, sizes), "object");
    }),
    { seed: 4, numRuns: 2000 },
  );
});

const cases = [
  ["holds a number back until it is whole", '{"a":1,"b":23', { a: 1 }],
  ["leaves out a key that has no value yet", '{"a":"x","lon', { a: "x" }],
  ["skips a code fence", '```json\n{"a":[1]}\n```{"b":2}', { a: [1] }],
  [
    "keeps __proto__ as data",
    '{"__proto__":{"a":1}}',
    JSON.parse('{"__proto__":{"a":1}}'),
  ],
  ["stops at a fault", '{"a":1,"b":oops,"c":2}', { a: 1 }],
  [
    "stops at 64 levels",
    "[".repeat(1e5),
    JSON.parse("[".repeat(64) + "]".repeat(64)),
  ],
  ["reads a string of many escapes", JSON.stringify(["\n".repeat(1e5)]), [
    "\n".repeat(1e5),
  ]],
];

for (const [does, text, value] of cases) {
  Deno.test(`PartialJson ${does}`, () => {
    for (const size of [1, Infinity]) {
      assert.deepEqual(read(text, [size]), value);
    }
  });
}
