import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ShapeParser, UNREAD_FIELD } from "./shape_parser.ts";

function trained(json) {
  const shapes = new ShapeParser();
  shapes.learn(JSON.parse(json), json);
  shapes.learn(JSON.parse(json), json);
  return shapes;
}

const read = (value) =>
  Object.entries(value).filter(([key, item]) =>
    typeof item === "object" || !UNREAD_FIELD.test(key)
  );

/** Gives whether the shortcut was taken, having checked it if it was. */
function agrees(shapes, json) {
  const fast = shapes.parse(json);
  if (fast) assert.deepEqual(read(fast), read(JSON.parse(json)));
  return !!fast;
}

const ENVELOPES = [
  (text, n) =>
    `{"id":"c${n}","choices":[{"index":${n},"delta":{"content":${text}},"finish_reason":null}],"obfuscation":"x${n}"}`,
  (text, n) =>
    `{"type":"response.output_text.delta","delta":${text},"logprobs":[],"sequence_number":${n}}`,
  (text, n) =>
    `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":${text}}${
      " ".repeat(n)
    }}`,
  (text, n) =>
    `{"candidates": [{"content": {"parts": [{"text": ${text},"thought": true}]}}],"usageMetadata": {"totalTokenCount": ${n}}}`,
];
const words = fc.string({
  unit: fc.oneof(
    fc.nat(0xffff).map((code) => String.fromCharCode(code)),
    fc.constantFrom(...'"\\\n/😀 a'),
  ),
  maxLength: 30,
  size: "max",
});

Deno.test("ShapeParser takes the shortcut for any text in each provider's envelope", async () => {
  await fc.assert(
    fc.property(
      fc.constantFrom(...ENVELOPES),
      fc.array(fc.tuple(words, fc.nat(20))),
      (envelope, deltas) => {
        const shapes = trained(envelope('"a"', 1));
        for (const [text, n] of deltas) {
          assert.ok(
            agrees(shapes, envelope(JSON.stringify(text), n)),
          );
        }
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("ShapeParser agrees with JSON.parse on every small mutation of an envelope", () => {
  const inserts = [
    "",
    ...'"\\{}[],:0-.e +\t\n\0\x1f\u2028',
    "\\u00e9",
    "\\u00",
    "\\x",
    "\\ud800",
    "1e999",
    "null",
    ',"index":2',
    '","content":"b',
    ',"error":{}',
  ];
  let taken = 0;
  for (const envelope of ENVELOPES) {
    const json = envelope('"a\\nb"', 1);
    const shapes = trained(json);
    for (let at = 0; at <= json.length; at++) {
      for (const insert of inserts) {
        for (const drop of [0, 1, 2]) {
          if (
            agrees(shapes, json.slice(0, at) + insert + json.slice(at + drop))
          ) taken++;
        }
      }
    }
  }
  assert.ok(taken > 500);
});

Deno.test("ShapeParser agrees with JSON.parse whatever it has learned from", async () => {
  const key = fc.constantFrom(
    "a",
    "a.b",
    "aXb",
    "type",
    "id",
    "0",
    "__proto__",
    "(",
    '"',
    "\\u0061",
    "",
  );
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(
        "1",
        "-0",
        "2.5e3",
        "true",
        "null",
        '"a"',
        '"a.b"',
        '"aXb"',
        '"\\""',
        '""',
      ),
      tie("object"),
      fc.array(tie("value"), { maxLength: 2 }).map((items) => `[${items}]`),
    ),
    // Written as text, so that keys can repeat.
    object: fc.array(fc.tuple(key, tie("value")), { maxLength: 3 }).map((
      pairs,
    ) =>
      `{${
        pairs.map(([name, value]) => `"${name.replace('"', '\\"')}":${value}`)
      }}`
    ),
  }));
  let taken = 0;
  await fc.assert(
    fc.property(object, object, (first, other) => {
      const shapes = trained(first);
      for (
        const json of [
          other,
          first,
          first.replaceAll("a.b", "aXb"),
          first.replaceAll(":1", ":7"),
          first,
        ]
      ) {
        if (agrees(shapes, json)) taken++;
      }
    }),
    { seed: 2, numRuns: 2000 },
  );
  assert.ok(taken > 1000);
});

Deno.test("ShapeParser leaves a string of millions of escapes to JSON.parse", () => {
  assert.equal(
    trained('{"a":""}').parse(`{"a":"${"\\n".repeat(5_000_000)}"}`),
    undefined,
  );
});

Deno.test("ShapeParser reads a whole event in place, and no event that means something else", () => {
  const shapes = trained('{"a":"x"}');
  for (
    const event of [
      'data: {"a":"y"}\n\n',
      'data:{"a":"y"} \r\n\r\n',
      'event: a.b_c\ndata: {"a":"y"}\n\n',
    ]
  ) {
    assert.deepEqual(shapes.read(`::${event}data`, 2), { a: "y" });
    assert.equal(shapes.end, 2 + event.length);
  }
  for (
    const event of [
      'event: error\ndata: {"a":"y"}\n\n',
      'data: {"a":"y"}\ndata: more\n\n',
      'data: {"a":"y"}\r\n',
      ': data: {"a":"y"}\n\n',
      '{"a":"y"}\n\n',
    ]
  ) assert.equal(shapes.read(event, 0), undefined, event);
  assert.equal(shapes.parse('{"a":"y"}\n\nmore'), undefined);
});
