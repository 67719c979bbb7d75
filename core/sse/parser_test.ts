import assert from "node:assert/strict";
import * as fc from "fast-check";
import { SSEParser } from "./parser.ts";

const encode = (text) => new TextEncoder().encode(text);
const message = (data, more?) => ({ event: "message", data, ...more });

function parse(bytes, size = Infinity, options?) {
  const events = [];
  const parser = new SSEParser((event) => events.push(event), options);
  for (let at = 0; at < bytes.length; at += size) {
    parser.push(bytes.subarray(at, at + size));
  }
  parser.end();
  return events;
}

const cases = [
  [
    "ends lines at LF, CR and CRLF alike",
    "data: a\r\ndata: b\rdata: c\n\r\ndata: d\r\r",
    [message("a\nb\nc"), message("d")],
  ],
  ["ends lines at nothing else", "data: a\u2028b\u0085c\f\n\n", [
    message("a\u2028b\u0085c\f"),
  ]],
  ["removes one leading space and no more", "data:a\n\ndata:  b \n\n", [
    message("a"),
    message(" b "),
  ]],
  [
    "drops a byte-order mark at the start only",
    "\uFEFFdata: \uFEFFa\n\n\uFEFFdata: b\n\n",
    [message("\uFEFFa")],
  ],
  [
    "skips comments and unknown fields",
    ": hi\nData: x\ndatum: y\ndata: a:b\n\n",
    [message("a:b")],
  ],
  ["reads a field with no colon as empty", "data\n data: x\n\ndata:\n\n", [
    message(""),
    message(""),
  ]],
  ["forgets the name of an event with no data", "event: x\n\ndata: a\n\n", [
    message("a"),
  ]],
  ["does not carry a name over", "event: x\ndata: a\n\ndata: b\n\n", [{
    event: "x",
    data: "a",
  }, message("b")]],
  [
    "carries an id over, unless it holds NUL",
    "id: 1\ndata: a\n\nid: \0\ndata: b\n\n",
    [message("a", { id: "1" }), message("b", { id: "1" })],
  ],
  [
    "takes a retry only if it is all digits",
    "retry: 5\ndata: a\n\nretry: 5s\ndata: b\n\n",
    [message("a", { retry: 5 }), message("b")],
  ],
  ["delivers a last event with no terminator", "data: 你好😀", [
    message("你好😀"),
  ]],
  ["gives nothing for an empty stream", "", []],
];

for (const [does, text, expected] of cases) {
  Deno.test(`SSEParser ${does}`, () => {
    for (const size of [Infinity, 1, 2, 3]) {
      assert.deepEqual(parse(encode(text), size), expected);
    }
  });
}

Deno.test("SSEParser gives the same events for any split of any bytes", async () => {
  const piece = fc.oneof(
    fc.constantFrom(
      "data:",
      "data: ",
      "event:",
      "id:",
      ":",
      "\n",
      "\r",
      "\r\n",
      "\n\n",
      "é",
      "😀",
      "\uFEFF",
      "x",
    ).map(encode),
    fc.uint8Array({ maxLength: 2 }),
  );
  await fc.assert(
    fc.property(
      fc.array(piece, { maxLength: 60, size: "max" }),
      fc.integer({ min: 1, max: 9 }),
      (pieces, size) => {
        const bytes = Uint8Array.from(pieces.flatMap((part) => [...part]));
        // Decoding first puts U+FFFD where a one-shot decoder would.
        const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(
          bytes,
        );
        assert.deepEqual(
          parse(bytes, size),
          parse(encode(text.replace(/\r\n?/g, "\n"))),
        );
      },
    ),
    { seed: 1, numRuns: 2000 },
  );
});

Deno.test("SSEParser reads an event of megabytes from many small reads", () => {
  const data = "x".repeat(8_000_000);
  assert.ok(parse(encode(`data: ${data}\n\n`), 100)[0].data === data);
});

for (
  const [kind, text] of [
    ["an endless line", "x".repeat(200)],
    ["an endless comment", ":".repeat(200)],
    ["an event of many lines", "data:\n".repeat(200)],
    ["a whole event in one read", `data: ${"x".repeat(200)}\n\n`],
  ]
) {
  Deno.test(`SSEParser refuses ${kind} past its limit, before the stream ends`, () => {
    const parser = new SSEParser(() => assert.fail(), { maxEventBytes: 100 });
    assert.throws(() => parser.push(encode(text)), {
      code: "LLM_RESPONSE_TOO_LARGE",
      message: /maxEventBytes \(100\)/,
    });
  });
}

Deno.test("SSEParser applies its limit to each event, not to the stream", () => {
  assert.equal(
    parse(encode("data: a\n\n".repeat(99)), Infinity, { maxEventBytes: 9 })
      .length,
    99,
  );
});
