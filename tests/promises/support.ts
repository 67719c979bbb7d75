/**
 * What the tests of the promises share: stores, runtimes, a shop and its model.
 * @module
 */

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { faultyStore, scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore, tool } from "../../mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";

export const FORMATS = [
  "openai-chat",
  "openai-responses",
  "anthropic",
  "gemini",
];
export const ann = { userId: "ann" };
export const boss = { userId: "boss", roles: ["supervisor"] };
export const yes = { approved: true };
export const never = () => new Promise(() => {});
export const isSupervisor = ({ auth }) => !!auth.roles?.includes("supervisor");

/** A promise with its `open` attached. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => open = resolve), { open });
}

/** Rejects when the signal aborts, as a well-behaved tool does. */
export function untilAborted(signal) {
  return new Promise((_, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}

/** The code that a promise rejects with, or `"ok"`. */
export const codeOf = (promise) =>
  promise.then(() => "ok", (error) => error.code ?? error);

/** Runtimes that share data and nothing else, as processes do. */
export function world(kind) {
  const folder = kind === "SQLite" && mkdtempSync(join(tmpdir(), "promises-"));
  const shared = inMemoryStore();
  const started = [];
  const logs = [];
  const log = (...line) => void logs.push(line);
  return {
    logs,
    /** `faults` is the `decide` of a faulty store. After `crash()` no call gets through. */
    start({ faults, ...config } = {}) {
      const store = folder
        ? sqliteStore({ path: join(folder, "data.db") })
        : shared;
      let dead = false;
      const cog = new Cogitator({
        memory: faultyStore(
          store,
          (call) =>
            dead && call.method !== "close"
              ? { fail: "before" }
              : faults?.(call),
        ),
        logger: { debug: log, info: log, warn: log, error: log },
        llm: { retry: false },
        ...config,
      });
      started.push(cog);
      return Object.assign(cog, { crash: () => void (dead = true) });
    },
    async end() {
      for (const cog of started) await cog.close({ timeout: 1 });
      if (folder) rmSync(folder, { recursive: true });
    },
  };
}

/** Defines a test for the memory store and for SQLite. */
export function onEachStore(name, body) {
  for (const kind of ["memory", "SQLite"]) {
    Deno.test(`${name} (${kind})`, async () => {
      const here = world(kind);
      // Many broken promises show as a run that never ends.
      let timer;
      const stuck = new Promise((_, reject) =>
        timer = setTimeout(reject, 120_000, new Error("The test is stuck."))
      );
      try {
        await Promise.race([body(here).finally(here.end), stuck]);
      } finally {
        clearTimeout(timer);
      }
    });
  }
}

/**
 * A model that does as it is told: `refund 1, look 2` makes two calls, `ask x`
 * passes `x` to a nested agent, and anything else is answered with "done".
 */
export function obedientModel(options) {
  return scriptedModel(({ messages, tools }) => {
    const { role, content } = messages.at(-1);
    const text = role === "user" ? textOf(content).split("\n").at(-1) : "";
    if (text.startsWith("ask ")) {
      const input = text.slice(4);
      return { toolCalls: [{ name: "clerk", arguments: { input } }] };
    }
    const toolCalls = [...text.matchAll(/(\w+) (\d+)/g)]
      .filter(([, name]) => tools.includes(name))
      .map(([, name, order]) => ({ name, arguments: { order: +order } }));
    return toolCalls.length ? { reasoning: "Hm.", toolCalls } : "done";
  }, options);
}

/** The words of a message's content. */
export function textOf(content) {
  return typeof content === "string"
    ? content
    : content.map((part) => part.text).join("\n");
}

/** An agent with one tool per entry of `tools`, and a record of every time that one is entered. */
export function shop(tools, { format, nested, ...config } = {}) {
  const model = obedientModel({ format });
  const entered = [];
  const made = Object.entries(tools).map(([name, { execute, ...rest }]) =>
    tool({
      name,
      description: name,
      parameters: {
        type: "object",
        properties: { order: { type: "integer" } },
        required: ["order"],
      },
      ...rest,
      execute(args, context) {
        entered.push({ name, ...args, context });
        return execute ? execute(args, context) : `${name} ${args.order} ok`;
      },
    })
  );
  const clerk = new Agent({ name: "clerk", model, tools: made });
  const agent = new Agent({
    name: "shop",
    model,
    tools: nested ? [clerk.asTool(), ...made] : made,
    ...config,
  });
  const ran = () => entered.map(({ name, order }) => `${name} ${order}`);
  return { agent, model, entered, ran };
}

/** Ann's thread with one agent, in one runtime. */
export function talk(cog, agent, threadId = "t") {
  const messages = async () => (await cog.threads.get(threadId, ann)).messages;
  return {
    say: (input, options) =>
      cog.run(agent, { ...ann, threadId, input, ...options }),
    resume: (options) => cog.resume(agent, threadId, { ...ann, ...options }),
    decide: ({ toolCallId }, decision = yes, auth = boss) =>
      cog.decide(agent, threadId, {
        auth,
        decisions: { [toolCallId]: decision },
      }),
    waiting: async (auth = boss) =>
      (await cog.approvals({ auth, partsOf: () => [agent] })).approvals,
    view: () => cog.threads.get(threadId, ann),
    messages,
    said: async () =>
      (await messages()).filter(({ role }) => role === "user")
        .map(({ content }) => content),
    results: async () =>
      (await messages()).filter(({ role }) => role === "tool")
        .map(({ error, content }) => error ?? content),
    async works() {
      const { status, output } = await this.say("hello");
      assert.deepEqual([status, output], ["completed", "done"]);
    },
  };
}

/** Asserts that each string starts as its counterpart does. */
export function assertStarts(actual, starts) {
  assert.deepEqual(
    actual.map((text, i) => text.slice(0, starts[i]?.length)),
    starts,
  );
}
