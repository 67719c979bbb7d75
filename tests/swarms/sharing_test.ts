import assert from "node:assert/strict";
import * as fc from "fast-check";
import { inMemoryStore, Swarm } from "../../mod.ts";
import { Journal } from "../../core/runs/journal.ts";
import { Blackboard } from "../../core/swarms/blackboard.ts";
import { faults, faultyStore } from "../../core/testing/mod.ts";
import {
  call,
  held,
  member,
  moves,
  play,
  promptOf,
  prompts,
  results,
  runtime,
} from "./cast.ts";

const line = (...agents) => ({
  name: "team",
  strategy: "pipeline",
  stages: agents.map((agent) => ({ name: agent.name, agent })),
});
const scribe = () =>
  member(
    "scribe",
    moves((item) => call("append_blackboard", { section: "notes", item })),
  );
const blackboard = { enabled: true, sections: { notes: [] } };
const said = async (host, id, userId) =>
  (await host.threads.get(id, { userId })).messages.map(({ role, content }) =>
    `${role}: ${content}`
  );

Deno.test("what one agent writes on the blackboard, the next reads", async () => {
  const writer = member("writer", [
    call("write_blackboard", { section: "plan", data: { b: 2 }, merge: true }),
    call("write_blackboard", {
      section: "__proto__",
      data: { polluted: true },
    }),
    call("append_blackboard", { section: "plan", item: 1 }),
    call("write_blackboard", { section: "big", data: "x".repeat(200) }),
    "done",
  ]);
  const reader = member("constructor", [
    call("read_blackboard", { section: "plan", key: "b" }),
    call("read_blackboard", { section: "plan", key: "constructor" }),
    call("read_blackboard", { section: "nope" }),
    "done",
  ]);
  const sections = { plan: { a: 1 } };
  const swarm = new Swarm(runtime(), {
    ...line(writer, reader),
    blackboard: { enabled: true, sections, trackHistory: true, maxSize: 200 },
  });
  const heard = [];
  swarm.blackboard.subscribe("plan", (data, by) => heard.push([data, by]));
  await swarm.run({ input: "go", blackboard: { seed: 7 } });
  assert.match(results(writer)[2], /not a list/);
  assert.match(results(writer)[3], /more than 200 characters/);
  assert.equal(JSON.parse(results(reader)[0]).data, 2);
  assert.match(results(reader)[1], /no key/);
  assert.match(results(reader)[2], /It has: plan, seed, __proto__/);
  assert.deepEqual(heard, [[{ a: 1, b: 2 }, "writer"]]);
  assert.equal(swarm.blackboard.getHistory("plan")[0].modifiedBy, "writer");
  assert.equal(
    JSON.stringify(swarm.blackboard),
    '{"plan":{"a":1,"b":2},"seed":7,"__proto__":{"polluted":true}}',
  );
  assert.deepEqual(sections, { plan: { a: 1 } });
  assert.throws(() => swarm.blackboard.write("plan", 1), /only during its run/);
});

Deno.test("runs share a blackboard only through their thread", async () => {
  const host = runtime();
  const swarm = new Swarm(host, { ...line(scribe()), blackboard });
  const notes = async (caller) =>
    (await swarm.readBlackboard(caller)).sections.notes;
  await Promise.all(
    ["ann", "bob"].map((userId) => swarm.run({ input: userId, userId })),
  );
  assert.deepEqual([
    await notes({ userId: "ann" }),
    await notes({ userId: "bob" }),
  ], [["ann"], ["bob"]]);
  for (const input of ["one", "two"]) {
    await swarm.run({ input, userId: "ann", threadId: "t" });
  }
  assert.deepEqual(await notes({ userId: "ann" }), ["one", "two"]);
  await host.threads.delete("t", { userId: "ann" });
  await swarm.run({ input: "bob's", userId: "bob", threadId: "t" });
  assert.deepEqual(await notes({ userId: "ann" }), []);
  await host.eraseUser("bob");
  assert.deepEqual(await notes({ userId: "bob" }), []);
});

Deno.test("messages reach only their recipients, once, and can be answered", async () => {
  const a = member("a", [
    call("send_message", { to: "b", content: "for b" }),
    call("broadcast_message", { content: "for all" }),
    call("send_message", { to: "z", content: "lost" }),
    call("send_message", { to: "b", content: "far too long" }),
    call("send_message", { to: "b", content: "third" }),
    "done",
  ]);
  const script = [
    () => call("read_messages"),
    () =>
      call("reply_to_message", {
        messageId: JSON.parse(results(b)[0]).messages[0].id,
        content: "ok",
      }),
    () => call("read_messages"),
    () => "done",
  ];
  const b = member("b", () => script.shift()());
  const c = member("c", [call("read_messages"), "done"]);
  const sent = [];
  await play({
    ...line(a, b, c),
    messaging: { enabled: true, maxMessageLength: 10, maxMessagesPerTurn: 2 },
  }, {
    onMessage: ({ from, to, type }) => sent.push([from, to, type]),
  });
  const read = (result) =>
    JSON.parse(result).messages.map(({ content }) => content);
  assert.deepEqual(sent, [["a", "b", "request"], [
    "a",
    "broadcast",
    "notification",
  ], ["b", "a", "response"]]);
  assert.match(
    results(a).slice(2).join(),
    /only to: b, c.*at most 10.*only 2 messages/,
  );
  assert.match(prompts(b)[0], /2 unread/);
  assert.deepEqual([read(results(b)[0]), read(results(b)[2])], [[
    "for b",
    "for all",
  ], []]);
  assert.deepEqual(read(results(c)[0]), ["for all"]);
});

Deno.test("a model is told when the team's messages or sections run out", async () => {
  const note = () => call("send_message", { to: "b", content: "Hi" });
  const write = call("write_blackboard", { section: "more", data: 1 });
  const a = member("a", [note(), note(), write, "done"]);
  const sections = Object.fromEntries(
    Array.from({ length: 1000 }, (_, n) => [`s${n}`, n]),
  );
  await play({
    ...line(a, member("b", ["done"])),
    messaging: { enabled: true, maxTotalMessages: 1 },
    blackboard: { enabled: true, sections },
  });
  assert.match(
    results(a).join(),
    /messageId.*all of its 1 messages.*has 1000 sections/,
  );
});

Deno.test("a channel reaches only its subscribers", async () => {
  const a = member("a", [
    call("broadcast_message", { content: "news", channel: "ops" }),
    "done",
  ]);
  const b = member("b", [
    call("subscribe_channel", { channel: "ops" }),
    call("read_messages"),
    "done",
  ]);
  const c = member("c", [call("read_messages"), "done"]);
  await play({
    ...line(a, b, c),
    messaging: { enabled: true, protocol: "pub-sub" },
  });
  assert.match(results(b)[1], /news/);
  assert.doesNotMatch(results(c)[0], /news/);
});

for (
  const [hierarchical, delivered, overseen] of [
    [{}, false, false],
    [{ workerCommunication: true }, true, true],
    [{ workerCommunication: true, routeThrough: "direct" }, true, false],
  ]
) {
  Deno.test(`messages between workers follow ${JSON.stringify(hierarchical)}`, async () => {
    const swarm = new Swarm(runtime(), {
      name: "team",
      strategy: "hierarchical",
      supervisor: member("lead", [
        call("delegate_task", { worker: "a", task: "t" }),
        "ok",
      ]),
      workers: [
        member("a", [call("send_message", { to: "b", content: "psst" }), "ok"]),
        member("b", []),
      ],
      hierarchical,
      messaging: { enabled: true },
    });
    await swarm.run({ input: "go" });
    assert.deepEqual(
      ["b", "lead"].map((name) => swarm.messageBus.countUnread(name) > 0),
      [delivered, overseen],
    );
  });
}

Deno.test("a swarm on a thread sees its history, holds it, and stores the exchange", async () => {
  const [host, slow] = [runtime(), held("the answer")];
  await host.run(member("chat", ["hello"]), { input: "hi", threadId: "t" });
  const swarm = new Swarm(host, line(member("a", slow.reply)));
  const running = swarm.run({ input: "the task", threadId: "t" });
  const { messages } = await slow.reached;
  assert.deepEqual(messages.map(({ content }) => content), [
    "hi",
    "hello",
    "the task",
  ]);
  assert.equal((await said(host, "t")).at(-1), "user: the task");
  await assert.rejects(swarm.run({ input: "again", threadId: "t" }), {
    code: "THREAD_BUSY",
  });
  await assert.rejects(
    swarm.run({ input: "mine", threadId: "t", userId: "eve" }),
    { code: "THREAD_ACCESS_DENIED" },
  );
  slow.release();
  await running;
  assert.deepEqual((await said(host, "t")).slice(2), [
    "user: the task",
    "assistant: the answer",
  ]);
});

Deno.test("what an agent's input hook removes is neither stored nor shown as history", async () => {
  const host = runtime();
  const agent = member("a", () => "ok", {
    hooks: { input: (text) => text.replace(/\d{4}/g, "####") },
  });
  const swarm = new Swarm(host, line(agent));
  for (const input of ["pin 1234", "and again"]) {
    await swarm.run({ input, threadId: "t" });
  }
  assert.equal((await said(host, "t"))[0], "user: pin ####");
  assert.doesNotMatch(
    JSON.stringify(agent.model.requests.map(({ messages }) => messages)),
    /1234/,
  );
});

Deno.test("one user's many runs at once all keep their blackboards", async () => {
  const swarm = new Swarm(runtime(), { ...line(scribe()), blackboard });
  await Promise.all(
    Array.from(
      { length: 60 },
      (_, i) => swarm.run({ input: `${i}`, userId: "ann" }),
    ),
  );
  assert.equal(
    (await swarm.readBlackboard({ userId: "ann" })).sections.notes.length,
    1,
  );
});

for (const threadId of [undefined, "t"]) {
  Deno.test(`an append stores and sends only its item, ${threadId ? "with" : "without"} a thread`, async () => {
    const item = (i) => `${i}`.padEnd(1_000, ".");
    const agents = Array.from({ length: 50 }, (_, i) =>
      member(
        `a${i}`,
        moves(() =>
          call("append_blackboard", { section: "notes", item: item(i) })
        ),
      ));
    let [stored, sent, heard] = [0, 0, []];
    const memory = faultyStore(inMemoryStore(), ({ method, args }) => {
      if (method === "commit") stored += JSON.stringify(args[1]).length;
    });
    const swarm = new Swarm(runtime({ memory }), {
      ...line(...agents),
      blackboard,
    });
    swarm.blackboard.subscribe("notes", (notes) => heard = notes);
    await swarm.run({
      input: "go",
      userId: "ann",
      threadId,
      sink: { event: (event) => void (sent += JSON.stringify(event).length) },
    });
    const all = agents.map((_, i) => item(i));
    const { sections } = await swarm.readBlackboard({ userId: "ann" });
    assert.deepEqual([sections.notes, heard], [all, all]);
    // The whole list each time would come to 1,275,000.
    assert.ok(stored < 600_000 && sent < 150_000, `${stored}, ${sent}`);
  });
}

Deno.test("a blackboard reads back from its journal as plain values would, and counts their size", () => {
  const config = { enabled: true, sections: { a: [0], b: [] }, maxSize: 60 };
  const step = fc.tuple(
    fc.constantFrom("write", "append", "append", "delete"),
    fc.constantFrom("a", "b", "c"),
    fc.constantFrom(null, 1, "two", [], [3, 4], { five: 5 }),
  );
  fc.assert(
    fc.property(fc.array(step, { minLength: 30, maxLength: 60 }), (steps) => {
      const stored = new Map();
      let expected = config.sections;
      for (const [method, name, value] of steps) {
        const journal = new Journal().load([...stored.values()]);
        const board = new Blackboard(config, journal);
        assert.deepEqual(board.toJSON(), expected);
        const { [name]: old = [], ...next } = expected;
        const fits = method !== "append" || Array.isArray(old);
        if (method === "write") next[name] = value;
        if (method === "append" && fits) next[name] = [...old, value];
        const size = Object.values(next).map((it) =>
          JSON.stringify(it)
        ).join("")
          .length;
        if (fits && size <= config.maxSize) {
          board[method](name, value);
          expected = next;
        } else assert.throws(() => board[method](name, value));
        const { set, unset } = journal.drain();
        for (const entry of set) stored.set(entry.key, entry);
        for (const key of unset) stored.delete(key);
      }
    }),
    { seed: 4 },
  );
});

Deno.test("the blackboard shown is that of the run begun last, and outlasts its record", async () => {
  const [slow, memory] = [held(), inMemoryStore()];
  const last = member(
    "last",
    (request) =>
      promptOf(request).startsWith("old")
        ? slow.reply(request)
        : faults.status(400),
  );
  const swarm = new Swarm(runtime({ memory }), {
    ...line(scribe(), last),
    blackboard,
  });
  const old = swarm.run({ input: "old", userId: "ann" });
  await slow.reached;
  await assert.rejects(swarm.run({ input: "new", userId: "ann" }));
  slow.release();
  await old;
  assert.deepEqual((await swarm.readBlackboard({ userId: "ann" })).sections, {
    notes: ["new"],
  });
  assert.equal((await memory.list({ kind: "run", limit: 10 })).length, 1);
});

Deno.test("erasing a user in the middle of their run leaves no blackboard", async () => {
  const [slow, memory] = [held(), inMemoryStore()];
  const host = runtime({ memory });
  const failed = assert.rejects(
    new Swarm(host, {
      ...line(scribe(), member("last", slow.reply)),
      blackboard,
    }).run({ input: "mine", userId: "ann" }),
  );
  await slow.reached;
  await host.eraseUser("ann");
  await failed;
  slow.release();
  assert.deepEqual(await memory.list({ kind: "run", limit: 10 }), []);
});

Deno.test("a section's history has each version's list, before and after the list is replaced", async () => {
  const append = (item) => ({
    name: "append_blackboard",
    arguments: { section: "l", item },
  });
  const write = {
    name: "write_blackboard",
    arguments: { section: "l", data: [9] },
  };
  const toolCalls = [
    append(1),
    append(2),
    append(3),
    write,
    append(8),
    append(7),
  ];
  const swarm = new Swarm(runtime(), {
    name: "s",
    strategy: "round-robin",
    agents: [
      member("a", [{ toolCalls }, "Done"]),
    ],
    blackboard: { enabled: true, trackHistory: true },
  });
  await swarm.run({ input: "go" });
  assert.deepEqual(
    swarm.blackboard.getHistory("l").map(({ data }) => data),
    [[1], [1, 2], [1, 2, 3], [9], [9, 8], [9, 8, 7]],
  );
});
