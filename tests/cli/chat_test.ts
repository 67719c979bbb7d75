import assert from "node:assert/strict";
import * as fc from "fast-check";
import { harmless, visibleJson } from "../../server/cli/terminal.ts";
import { project, withShop } from "./harness.ts";

const ACTIVE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/u;
const REFUND = 'refund {"dollars":5}';
const lines = (...all) => ({ input: `${all.join("\r\n")}\r\n` });

Deno.test("chat holds a conversation, and approves, declines and edits calls", async () => {
  await using app = project(withShop());
  const { code, stdout, stderr } = await app.run(
    ["chat"],
    lines(
      "Hi",
      "",
      "Again",
      ...[REFUND, "", "yeah no", "Y"],
      ...[REFUND, "no, too much"],
      ...[REFUND, "e", "{", "e", '{"dollars":"two"}', "edit", '{"dollars":2}'],
    ),
  );
  assert.match(
    stdout,
    /Echo 1: Hi\n.*Echo 3: Again\n.*Result: paid 5\n.*Result: [^\n]*too much.*not a JSON object.*Result: [^\n]*paid 2/s,
  );
  assert.match(stderr, /^cognikit: .*dollars.*\n$/);
  assert.equal(app.read("effects.txt"), "refund 5\nrefund 2\n");
  assert.equal(code, 0);
});

Deno.test("the end of the input approves nothing, and --thread asks again", async () => {
  await using app = project(withShop());
  const { stdout } = await app.run(["chat"], lines(REFUND));
  assert.ok(!app.has("effects.txt"));
  const args = /To go on: cognikit (.*)/.exec(stdout)[1].split(" ");
  assert.match(
    (await app.run(args, lines("y"))).stdout,
    /Approve\?.*Result: paid 5/s,
  );
});

Deno.test("chat asks a tool's questions until the answers fit", async () => {
  await using app = project(withShop());
  const ask = (schema) => `ask ${JSON.stringify(schema)}`;
  const form = {
    type: "object",
    properties: {
      zip: { type: "string" },
      bags: { type: "integer" },
      meal: { type: "boolean" },
      note: { type: "string" },
    },
    required: ["zip", "bags", "meal"],
  };
  const { stdout, stderr } = await app.run(
    ["chat"],
    lines(
      ...[ask({ enum: ["window", "aisle"] }), "roof", " Aisle "],
      ...[ask(form), "1234", "2", "no", ""],
    ),
  );
  assert.deepEqual(stdout.match(/(?<=Result: ).*/g), [
    "aisle",
    '{"zip":"1234","bags":2,"meal":false}',
  ]);
  assert.equal(stderr, "");
});

Deno.test("Ctrl-C stops a run, declines an approval, and at the prompt leaves", async () => {
  await using app = project(withShop());
  const chat = app.start(["chat"]);
  for (const [input, sign] of [["drone", /On and on/], [REFUND, /Approve\?/]]) {
    chat.type(`${input}\n`);
    await chat.sees(sign);
    chat.signal("SIGINT");
    await chat.sees(/Stopped\.\n> /);
  }
  chat.type("y\n");
  await chat.sees(/Echo \d+: y\n> /);
  assert.equal((await chat.stop("SIGINT")).code, 130);
  assert.ok(!app.has("effects.txt"));
  assert.equal(chat.stderr, "");
});

Deno.test("escape codes from a user, a model or a tool stay harmless, and an approval shows them", async () => {
  await using app = project(withShop());
  const { stdout } = await app.run(
    ["chat"],
    lines(
      "a\x1b[2Jb\x1b]0;title\x07c\x9b1md\u202ee\bf",
      'refund {"to":"a\\u001b[8m\\u009b\\u202e\\u200b"}',
      "n \x1b[2J",
    ),
  );
  assert.doesNotMatch(stdout, ACTIVE);
  assert.match(stdout, /Echo 1: abcdef\n/);
  assert.ok(
    stdout.includes('\nrefund {"to":"a\\u001b[8m\\u009b\\u202e\\u200b"}\n'),
  );
});

Deno.test("no text acts on a terminal, and JSON reads back the same", async () => {
  const unit = fc.oneof(
    fc.constantFrom(..."\x1b\x9b\x9d\x07\r\b[];2Jm\u202e\u{e0041}"),
    fc.string({ unit: "binary", maxLength: 1 }),
  );
  await fc.assert(
    fc.property(fc.string({ unit, maxLength: 40 }), (text) => {
      assert.doesNotMatch(harmless(text), ACTIVE);
      assert.equal(JSON.parse(harmless(visibleJson(text))), text);
    }),
    { seed: 9, numRuns: 500 },
  );
});
