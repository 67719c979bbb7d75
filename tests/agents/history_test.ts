import assert from "node:assert/strict";
import { Agent, inMemoryStore } from "@cognikit/core";
import { faults, scriptedModel } from "@cognikit/core/testing";
import * as fc from "fast-check";
import { call, FORMATS, setUp, simpleTool } from "./support.ts";

const look = simpleTool("look", () => "seen");
const said = (request) => request.messages.map((message) => message.content);
const PNG = { type: "image", data: "aGVsbG8=", mediaType: "image/png" };

Deno.test("the window stays within its limit and never splits a tool turn", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.array(fc.integer({ min: 1, max: 4 }), { maxLength: 3 }), {
        minLength: 2,
        maxLength: 10,
      }),
      fc.integer({ min: 1, max: 14 }),
      fc.constantFrom(...FORMATS),
      async (turns, maxMessages, format) => {
        const script = turns.flatMap((steps) => [
          ...steps.map((count) => ({
            toolCalls: Array(count).fill({ name: "look" }),
          })),
          "Done.",
        ]);
        const { run, model } = setUp(script, {
          format,
          tools: [look],
          history: { maxMessages },
        });
        for (const [i] of turns.entries()) {
          const first = model.requests.length;
          await run(`Question ${i}`);
          // The encoder may add one opening turn of its own.
          assert.ok(model.requests[first].messages.length <= maxMessages + 2);
          assert.match(
            JSON.stringify(model.requests.at(-1).messages),
            RegExp(`Question ${i}`),
          );
        }
        assert.deepEqual(model.refused, []);
      },
    ),
    { seed: 11, numRuns: 60 },
  );
});

Deno.test("the window moves in steps, so most turns extend the previous prompt", async () => {
  const { run, model, cogitator } = setUp(() => "Ok", {
    history: { maxMessages: 40 },
  });
  await cogitator.threads.add("t", {
    role: "system",
    content: "Always be polite.",
  });
  for (let i = 0; i < 60; i++) await run(`Question ${i}`);
  assert.ok(
    new Set(
      model.requests.map((request) =>
        said(request).find((s) => /^Question/.test(s))
      ),
    ).size <= 9,
  );
  assert.match(JSON.stringify(model.requests.at(-1).body), /Always be polite/);
  assert.equal((await cogitator.threads.get("t")).messages.length, 121);
});

Deno.test("an operator's instruction stays in force when the window leaps past it", async () => {
  for (const posted of [100, 101, 102, 450]) {
    const { run, model, cogitator } = setUp(() => "Ok");
    const { threads } = cogitator;
    await threads.add("t", { role: "system", content: "No refunds." });
    for (let n = 0; n < posted; n++) {
      await threads.add("t", {
        role: n % 2 ? "assistant" : "user",
        content: "Hi",
      });
    }
    await run("Refund me");
    await run("Please");
    for (const { body, messages } of model.requests) {
      assert.equal(JSON.stringify(body).match(/No refunds/g)?.length, 1);
      assert.ok(messages.length <= 80);
    }
  }
});

Deno.test("a history that the model finds too long is shortened, for good", async () => {
  const tooLong = faults.status(400, {
    code: "context_length_exceeded",
    message: "Too long",
  });
  const { run, model } = setUp((request) =>
    JSON.stringify(request.messages).length > 900 ? tooLong : "Ok"
  );
  await assert.rejects(run("x".repeat(2000)), {
    code: "LLM_CONTEXT_LENGTH_EXCEEDED",
  });
  assert.equal((await run("Short")).output, "Ok");
  const before = model.requests.length;
  await run("Shorter");
  assert.deepEqual(model.requests.slice(before).map(said), [[
    "Short",
    "Ok",
    "Shorter",
  ]]);
});

Deno.test("an attachment is stored with the thread and sent on later turns", async () => {
  const { run, model, stored } = setUp(() => "Ok");
  await run([{ type: "text", text: "What is this?" }, PNG]);
  await run("Sure?");
  assert.match(
    JSON.stringify(model.requests[1].body),
    /data:image\/png;base64,aGVsbG8=/,
  );
  assert.deepEqual((await stored())[0].content[1], {
    type: "image_base64",
    image_base64: { data: "aGVsbG8=", media_type: "image/png" },
  });
});

const UNUSABLE = [
  [{ type: "file", data: "aGk=", mediaType: "video/mp4" }, /video\/mp4/],
  [{ ...PNG, data: "A".repeat(4000) }, /larger than 1000 bytes/],
  [{ type: "image", url: "gs://private/key" }, /http, https or data/],
  [{ type: "image", fileId: "f1" }, /takes no fileId/],
  [{ type: "image" }, /url and data/],
];

for (const [part, message] of UNUSABLE) {
  Deno.test(`an attachment is refused before anything is stored: ${message.source}`, async () => {
    const { run, model, stored } = setUp([], {
      runtime: { limits: { maxAttachmentBytes: 1000 } },
    });
    await assert.rejects(run([part]), { code: "INVALID_INPUT", message });
    assert.deepEqual([model.requests, await stored()], [[], []]);
  });
}

Deno.test("a file reference is stored in place of its bytes, and a vanished file blocks nothing", async () => {
  const files = new Map([["u/f1", {
    data: "aGVsbG8=",
    mediaType: "image/png",
  }]]);
  const resolveFile = ({ fileId }, { userId }) =>
    files.get(`${userId}/${fileId}`);
  const { run, model, cogitator } = setUp(() => "Ok", {
    runtime: { resolveFile },
  });
  const input = [{ type: "image", fileId: "f1" }];
  await assert.rejects(
    run(input, { userId: "other", threadId: "o" }),
    /no such file/,
  );
  await run(input, { userId: "u" });
  assert.match(JSON.stringify(model.requests[0].body), /aGVsbG8=/);
  assert.deepEqual(
    (await cogitator.threads.get("t", { userId: "u" })).messages[0].content,
    input,
  );
  files.clear();
  await run("And now?", { userId: "u" });
  assert.match(JSON.stringify(model.requests[1].body), /not available/);
});

Deno.test("an attachment that the provider turns out to refuse does not poison the thread", async () => {
  let broken = /Y29ycnVwdA==/;
  const { run, model } = setUp(({ body }) =>
    broken.test(JSON.stringify(body)) ? faults.status(400) : "Ok"
  );
  await run([PNG]);
  await assert.rejects(run([{ ...PNG, data: "Y29ycnVwdA==" }]), {
    code: "LLM_BAD_REQUEST",
  });
  await run("Hello?");
  assert.match(JSON.stringify(model.requests.at(-1).body), /aGVsbG8=/);
  broken = /aGVsbG8=/;
  assert.equal((await run("Still there?")).output, "Ok");
});

Deno.test("a thread of large pictures keeps its words, and each request stays under 32 MB", async () => {
  const { run, model } = setUp(() => "Ok", { format: "anthropic" });
  const sent = [];
  for (const letter of "ABCDEFGHI") {
    const picture = { ...PNG, data: letter.repeat(13_000_000) };
    await run([{ type: "text", text: `This is ${letter}.` }, picture]);
    const body = JSON.stringify(model.requests.pop().body);
    assert(body.length < 32e6);
    const has = (text) =>
      [..."ABCDEFGHI"].filter((it) => body.includes(text(it))).join("");
    sent.push(
      `${has((it) => `This is ${it}.`)}/${has((it) => `"${it.repeat(9)}`)}`,
    );
  }
  assert.deepEqual(sent.slice(0, 3), ["A/A", "AB/AB", "ABC/BC"]);
  // By then the window holds 100 MB, and moves on.
  assert.deepEqual(sent.slice(-2), ["ABCDEFGH/GH", "DEFGHI/HI"]);
});

Deno.test("after a change of provider, an attachment that the new one cannot take is left out", async () => {
  const { run, cogitator } = setUp(["Ok"], { format: "gemini" });
  await run([{
    type: "file",
    data: "aGk=",
    mediaType: "video/mp4",
    filename: "a.mp4",
  }]);
  const model = scriptedModel(["Fine"], { format: "anthropic" });
  await cogitator.run(new Agent({ name: "b", model }), {
    threadId: "t",
    input: "And?",
  });
  assert.match(
    JSON.stringify(model.requests[0].body),
    /a\.mp4.{0,3} is not available/,
  );
});

for (const format of FORMATS) {
  Deno.test(`${format} takes a thread after an edit and after each kind of regenerate`, async () => {
    const script = ["A1", call("look"), "A2", "A2 again", "A2 anew", "B2"];
    const { run, stored, model } = setUp(script, { format, tools: [look] });
    const contents = async () =>
      (await stored()).map((message) => message.content);
    await run("Q1");
    await run("Q2");
    await run(undefined, { fromMessageId: (await stored()).at(-1).id });
    assert.deepEqual(await contents(), [
      "Q1",
      "A1",
      "Q2",
      "",
      "seen",
      "A2 again",
    ]);
    await run(undefined, { fromMessageId: (await stored())[2].id });
    assert.deepEqual(await contents(), ["Q1", "A1", "Q2", "A2 anew"]);
    await run("Q2 edited", { fromMessageId: (await stored())[2].id });
    assert.deepEqual(await contents(), ["Q1", "A1", "Q2 edited", "B2"]);
    assert.deepEqual([said(model.requests.at(-1)), model.refused], [[
      "Q1",
      "A1",
      "Q2 edited",
    ], []]);
  });
}

Deno.test("an edit from before the window shows the model what came before it", async () => {
  const { run, stored, model } = setUp(() => "Ok", {
    history: { maxMessages: 4 },
  });
  for (let i = 0; i < 8; i++) await run(`Q${i}`);
  await run("Q1 edited", { fromMessageId: (await stored())[2].id });
  assert.deepEqual(said(model.requests.at(-1)), ["Q0", "Ok", "Q1 edited"]);
});

Deno.test("an edit may not hide an effect or a waiting approval, nor name a foreign message", async () => {
  const tools = [
    simpleTool("pay", () => 1, { sideEffects: ["external"] }),
    simpleTool("ask", () => 1, { requiresApproval: true }),
  ];
  const { run, stored, cogitator } = setUp([
    call("pay"),
    "Paid.",
    call("ask"),
    "Other",
  ], { tools });
  await run("Pay");
  await assert.rejects(run("No", { fromMessageId: (await stored())[0].id }), {
    code: "THREAD_HAS_EFFECTS",
  });
  const { pauseId } = await run("Ask");
  const before = await stored();
  await assert.rejects(run("No", { fromMessageId: before[4].id }), {
    code: "THREAD_HAS_EFFECTS",
  });
  await assert.rejects(run("No", { fromMessageId: before[2].id }), {
    code: "INVALID_INPUT",
  });
  const foreign = (await run("Hi", { threadId: "other" })).messages[0].id;
  await assert.rejects(run("No", { fromMessageId: foreign }), {
    code: "NOT_FOUND",
  });
  assert.deepEqual(
    [await stored(), (await cogitator.threads.get("t")).pauseId],
    [before, pauseId],
  );
});

Deno.test("retention removes idle threads but not paused ones, and erasing a user removes both", async () => {
  const tools = [simpleTool("ask", () => 1, { requiresApproval: true })];
  const runtime = {
    memory: inMemoryStore(),
    retention: { threads: Number.MIN_VALUE },
  };
  const { run, cogitator } = setUp(["Hi", call("ask"), call("ask")], {
    tools,
    runtime,
  });
  await run("Hi", { userId: "u", threadId: "idle" });
  await run("Go", { userId: "u", threadId: "paused" });
  await run("Go", { userId: "v", threadId: "kept" });
  const list = async (userId) =>
    (await cogitator.threads.list({ userId })).threads.map((
      t,
    ) => [t.id, t.status]);
  while ((await list("u")).length > 1) await cogitator.housekeep();
  assert.deepEqual(await list("u"), [["paused", "paused"]]);
  assert.equal(await cogitator.eraseUser("u"), 1);
  assert.deepEqual([await list("u"), await list("v")], [[], [[
    "kept",
    "paused",
  ]]]);
});

Deno.test("an attachment survives a refusal that had another cause", async () => {
  let down = true;
  const { run, model } = setUp(() => down ? faults.status(400) : "Ok");
  await assert.rejects(run([PNG]), { code: "LLM_BAD_REQUEST" });
  await assert.rejects(run("Well?"), { code: "LLM_BAD_REQUEST" });
  down = false;
  await run("Try again");
  assert.match(JSON.stringify(model.requests.at(-1).body), /aGVsbG8=/);
});

Deno.test("an edit of the first message takes its words out of the title", async () => {
  const { run, cogitator } = setUp(() => "Ok");
  const me = { userId: "u" };
  const idOf = async (i) =>
    (await cogitator.threads.get("t", me)).messages[i].id;
  const title = async () => (await cogitator.threads.list(me)).threads[0].title;
  await run("My password is hunter2", me);
  await run("I cannot sign in", { ...me, fromMessageId: await idOf(0) });
  assert.equal(await title(), "I cannot sign in");
  await run("Hello?", me);
  await run("Anyone?", { ...me, fromMessageId: await idOf(2) });
  assert.equal(await title(), "I cannot sign in");
});

Deno.test("an edit may not replace an operator's message", async () => {
  const { run, cogitator } = setUp(() => "Ok");
  const rule = { role: "system", content: "No refunds." };
  const { id: fromMessageId } = await cogitator.threads.add("t", rule);
  await assert.rejects(run("Refund me", { fromMessageId }), {
    code: "INVALID_INPUT",
    message: /fromMessageId/,
  });
});

Deno.test("a file that can no longer be read blocks no later turn", async () => {
  let gone = false;
  const resolveFile = () => gone ? Promise.reject(new Error("ENOENT")) : PNG;
  const { run, model, logged } = setUp(() => "Ok", {
    runtime: { resolveFile },
  });
  const input = [{ type: "image", fileId: "f1" }];
  await run(input);
  gone = true;
  await assert.rejects(run(input), /ENOENT/);
  await run("And now?");
  assert.match(JSON.stringify(model.requests[1].body), /not available/);
  assert.match(logged[0].error.message, /ENOENT/);
});

Deno.test("a short message cannot make a run load files without bound", async () => {
  for (const [bytes, most] of [[900, 6], [3, 500]]) {
    let loads = 0;
    const data = "AAAA".repeat(bytes / 3);
    const { run, stored, cogitator, agent } = setUp([], {
      runtime: {
        resolveFile: () => (loads++, { ...PNG, data }),
        limits: { maxAttachmentBytes: 1000 },
      },
    });
    const parts = Array(2_000).fill({ type: "image", fileId: "f" });
    const refusal = { code: "INVALID_INPUT", message: /at most 500 files/ };
    await assert.rejects(run(parts), refusal);
    const messages = parts.map((part) => ({ role: "user", content: [part] }));
    await assert.rejects(cogitator.chat(agent, { messages }), refusal);
    assert.deepEqual([loads, await stored()], [2 * most, []]);
  }
});

Deno.test("instructions that an edit has hidden stay hidden, after an earlier edit too", async () => {
  const { run, model, cogitator, stored } = setUp(() => "Ok", {
    history: { maxMessages: 8 },
  });
  const edit = async (content) => {
    const { id } = (await stored()).find((it) => it.content === content);
    await run("Edited", { fromMessageId: id });
  };
  const talk = async () => {
    for (let i = 0; i < 8; i++) await run("More");
  };
  await run("Zero");
  await run("One");
  await cogitator.threads.add("t", { role: "system", content: "RULE" });
  await run("Two");
  await talk();
  await edit("Two");
  assert.match(JSON.stringify(model.requests.at(-1).body), /RULE/);
  await edit("One");
  await talk();
  assert.doesNotMatch(JSON.stringify(model.requests.at(-1).body), /RULE/);
});

Deno.test("an edit brings back the instructions that later ones had displaced", async () => {
  const { run, model, cogitator, stored } = setUp(() => "Ok", {
    history: { maxMessages: 4 },
  });
  for (let n = 0; n < 26; n++) {
    await cogitator.threads.add("t", { role: "system", content: `RULE${n}` });
    await run(`Ask ${n}`);
  }
  const { id } = (await stored()).find(({ content }) => content === "Ask 9");
  await run("Edited", { fromMessageId: id });
  assert.deepEqual(
    JSON.stringify(model.requests.at(-1).body).match(/RULE\d+/g),
    Array.from({ length: 10 }, (_, n) => `RULE${n}`),
  );
});
