/**
 * Makes thousands of runs that end in every way, then prints what they left.
 * It needs `gc` exposed, and ends by itself only if no timer is left.
 * @module
 */

import { getEventListeners } from "node:events";
import process from "node:process";
import { faults, faultyStore, scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore, tool } from "../../mod.ts";

const timers = new Set();
for (
  const [set, clear] of [["setTimeout", "clearTimeout"], [
    "setInterval",
    "clearInterval",
  ]]
) {
  const { [set]: start, [clear]: stop } = globalThis;
  globalThis[set] = (callback, ms, ...args) => {
    const timer = start(() => {
      if (set === "setTimeout") timers.delete(timer);
      callback(...args);
    }, ms);
    timers.add(timer);
    return timer;
  };
  globalThis[clear] = (timer) => (timers.delete(timer), stop(timer));
}

const call = (name) => ({ toolCalls: [{ name }] });
const model = scriptedModel(({ messages }) =>
  ({
    hang: { text: "Half", fault: faults.hang() },
    cut: { text: "Half", fault: faults.cut() },
    stall: call("stall"),
    fail: call("fail"),
    pay: call("pay"),
  })[messages.at(-1).content] ?? "done"
);
const make = (name, config) => tool({ name, description: name, ...config });
const agent = new Agent({
  name: "soak",
  model,
  tools: [
    make("stall", {
      timeout: 1,
      execute: (_, { signal }) => new Promise(() => signal.onabort = () => {}),
    }),
    make("fail", { execute: () => Promise.reject(new Error("broken")) }),
    make("pay", { requiresApproval: true, execute: () => "paid" }),
  ],
});
let writes = 0, deps = 0;
const cog = new Cogitator({
  memory: faultyStore(
    inMemoryStore(),
    ({ method, args }) =>
      method === "commit" && args[1].set && !args[1].end &&
      ++writes % 41 === 0 && { fail: "after" },
  ),
  logger: { debug() {}, info() {}, warn() {}, error() {} },
  llm: { retry: false },
  deps: () => ++deps,
  releaseDeps: () => --deps,
  onUsage() {},
});
const shared = new AbortController().signal;
const endings = {};
const count = (run) =>
  run.then(({ status }) => status, ({ code }) => code)
    .then((ending) => endings[ending] = (endings[ending] ?? 0) + 1);

async function converse(n) {
  // Long names make whatever is kept by thread or by user show in the heap.
  const threadId = `${n}`.padEnd(256, "t"), userId = `${n}`.padEnd(256, "u");
  const say = (input, options) =>
    count(
      cog.run(agent, { threadId, userId, input, signal: shared, ...options }),
    );
  const stop = new AbortController();
  await say("hang", { signal: stop.signal, onToken: () => stop.abort() });
  await Promise.all([
    say("cut", { onToken() {} }),
    say("stall"),
    say("no", { multitaskStrategy: "reject" }),
  ]);
  await Promise.all([
    say("hang"),
    say("fail", { multitaskStrategy: "rollback" }),
  ]);
  await say("hang", { timeout: 1 });
  await say("pay");
  await count(
    cog.resume(agent, threadId, {
      userId,
      signal: shared,
      defaultDecision: { approved: true },
    }),
  );
  await cog.threads.delete(threadId, { userId });
}

let conversations = 0;
async function heapAfter(more) {
  for (let i = 0; i < more; i += 20) {
    await Promise.all(
      Array.from({ length: 20 }, () => converse(conversations++)),
    );
    model.requests.length = 0;
  }
  for (let i = 0; i < 3; i++) {
    await new Promise((go) => setTimeout(go));
    globalThis.gc();
  }
  return process.memoryUsage().heapUsed;
}

const warm = await heapAfter(400);
const growth = await heapAfter(600) - warm;
console.log(JSON.stringify({
  endings,
  bytesPerConversation: Math.round(growth / 600),
  left: {
    timers: timers.size,
    listeners: getEventListeners(shared, "abort").length,
    deps,
  },
}));
