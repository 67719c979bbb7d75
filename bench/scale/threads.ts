/**
 * Long threads, and users who have much stored.
 * @module
 */

import assert from "node:assert/strict";
import type { NewMessage } from "../../core/agents/messages.ts";
import { Thread } from "../../core/agents/thread.ts";
import type { RecordKey } from "../../core/store/store.ts";
import { Agent, type Cogitator, tool } from "../../mod.ts";
import { image, picturesIn, stored, words } from "./agents.ts";
import { type Case, times, type Where } from "./case.ts";
import { calls, says } from "./model.ts";

const STORES = ["json", ...stored("json")];
const TEXT = words(40).join("");

/** Writes messages in one commit, since adding each would take most of the benchmark's time. */
function fill(
  { runner }: Cogitator,
  { userId, threadId: id }: Where,
  messages: NewMessage[],
): Promise<void> {
  return runner.edit(
    { key: { kind: "thread", id }, userId, create: true, whenBusy: "reject" },
    (hold) => {
      const thread = new Thread(hold);
      for (const message of messages) thread.append(message);
    },
  );
}

const deleteThread: Case["act"] = async (_, { client, threadId }) => {
  await client.threads.delete(threadId);
  assert.deepEqual((await client.threads.get(threadId)).messages, []);
};

const longThread: Case["seed"] = (n, cogitator, where) =>
  fill(
    cogitator,
    where,
    times(n, (i) => ({
      id: `m${i}`,
      role: i % 2 ? "assistant" : "user",
      content: TEXT,
    })),
  );

function album(pictures: number, kB: number): NewMessage[] {
  const data = image(kB);
  return times(pictures, (): NewMessage[] => [
    {
      role: "user",
      content: [{ type: "image", mediaType: "image/png", data }],
    },
    { role: "assistant", content: TEXT },
  ]).flat();
}

/** Does `make` `n` times, 50 at once. */
async function many(n: number, make: (i: number) => Promise<unknown>) {
  for (let i = 0; i < n; i += 50) {
    await Promise.all(times(50, (j) => make(i + j)));
  }
}

/** Counts the items of all pages. */
async function countPages<T extends { nextCursor?: string }>(
  get: (page: { limit: number; cursor?: string }) => Promise<T>,
  items: (page: T) => unknown[],
): Promise<number> {
  let count = 0;
  let cursor: string | undefined;
  do {
    const page = await get({ limit: 100, cursor });
    count += items(page).length;
    cursor = page.nextCursor;
  } while (cursor);
  return count;
}

const refund = tool({
  name: "refund",
  description: "Refunds an order.",
  parameters: { type: "object" },
  requiresApproval: true,
  approver: () => true,
  execute: () => "ok",
});
const seeded = new Set<string>();

/** The cases. */
export const THREAD_CASES: Case[] = [{
  name: "turn",
  title: "A turn on a thread of N messages",
  small: 1_000,
  needs: 1,
  via: ["library", "websocket", "ai-sdk", "ag-ui", ...STORES],
  seed: longThread,
  reuse: true,
  reply: (_, { messages }) => says([`${messages.length > 50}`]),
  act: async (n, { run }) =>
    assert.equal(await run({ text: "Go.", earlier: [`m${n - 2}`] }), "true"),
}, {
  name: "history",
  title: "A request that brings a history of N messages",
  small: 1_000,
  via: ["ai-sdk", "ag-ui", "openai"],
  async act(n, { run }) {
    const earlier = times(n, (i) => `m${i}`);
    assert.equal(await run({ text: TEXT, earlier }), "ok");
  },
}, {
  name: "alone",
  title: "A message sent alone, whose id is sought among N",
  small: 1_000,
  via: ["ai-sdk", "ai-sdk+sqlite"],
  seed: longThread,
  reuse: true,
  act: async (_, { run }) => assert.equal(await run(), "ok"),
}, {
  name: "pages",
  title: "Reading N messages, 100 a page",
  small: 1_000,
  via: STORES,
  seed: longThread,
  reuse: true,
  async act(n, { client: { threads }, threadId }) {
    const get = threads.get.bind(threads, threadId);
    assert.equal(await countPages(get, (page) => page.messages), n);
  },
}, {
  name: "whole",
  title: "Reading N messages at once",
  small: 1_000,
  via: [...STORES, "fetch"],
  seed: longThread,
  reuse: true,
  act: async (n, { client, threadId }) =>
    assert.equal((await client.threads.get(threadId)).messages.length, n),
}, {
  name: "edit",
  title: "Editing the second question of N messages",
  small: 1_000,
  via: STORES,
  seed: longThread,
  reply: (_, { messages }) => says([`${messages.length}`]),
  async act(_, { client, threadId }) {
    const body = { threadId, fromMessageId: "m2", input: "Instead." };
    assert.equal((await client.agents.run("it", body)).output, "3");
  },
}, {
  name: "delete",
  title: "Deleting a thread of N messages",
  small: 1_000,
  via: STORES,
  seed: longThread,
  act: deleteThread,
}, {
  name: "delete-among",
  title: "Deleting a thread whose owner has N other requests",
  small: 200,
  needs: 1,
  via: ["json", "json+sqlite"],
  async seed(n, cogitator, where) {
    await longThread(2, cogitator, where);
    const { userId } = where;
    if (seeded.has(userId)) return;
    seeded.add(userId);
    await many(n, (i) => {
      const key: RecordKey = { kind: "request", id: `${userId}${i}` };
      return cogitator.runner.edit(
        { key, userId, create: true, whenBusy: "reject" },
        (hold) => hold.describe({ threadId: `other-${i}` }),
      );
    });
  },
  act: deleteThread,
}, {
  name: "album",
  title: "A turn on a thread with four images of N kB",
  small: 500,
  via: ["ai-sdk", ...STORES],
  seed: (n, cogitator, where) => fill(cogitator, where, album(4, n)),
  reuse: true,
  reply: (_, prompt) => says([`${picturesIn(prompt)}`]),
  act: async (n, { run }) => assert.equal(await run(), `${4 * n}`),
}, {
  name: "albums",
  title: "A turn on a thread with N images of 5 MB",
  small: 4,
  needs: 3,
  via: ["json"],
  seed: (n, cogitator, where) => fill(cogitator, where, album(n, 5_000)),
  reuse: true,
  reply: (_, prompt) => says([`${picturesIn(prompt)}`]),
  act: async (_, { run }) => assert.equal(await run(), "20000"),
}, {
  name: "threads",
  title: "Listing N threads",
  small: 200,
  via: STORES,
  seed: (n, cogitator, { userId }) =>
    many(n, (i) => longThread(1, cogitator, { userId, threadId: userId + i })),
  reuse: true,
  act: async (n, { client: { threads } }) =>
    assert.equal(await countPages(threads.list, (page) => page.threads), n),
}, {
  name: "approvals",
  title: "Listing N approvals",
  small: 200,
  via: ["json"],
  serve: () => ({ agent: { tools: [refund] } }),
  seed(n, cogitator) {
    const agent = new Agent({
      name: "it",
      model: "openai/gpt-5",
      tools: [refund],
    });
    return many(
      n / 4,
      () => cogitator.run(agent, { input: "Go.", userId: "a" }),
    );
  },
  reuse: true,
  reply: () => calls(times(4, (order) => ["refund", { order }])),
  act: async (n, { client: { approvals } }) =>
    assert.equal(await countPages(approvals.list, (it) => it.approvals), n),
}, {
  name: "jobs",
  title: "Submitting and reading N jobs",
  small: 50,
  via: ["json"],
  act: (n, { client: { agents, jobs } }) =>
    many(n, async () => {
      const { id } = await agents.submit("it", { input: TEXT });
      assert.equal((await jobs.get(id)).status, "queued");
    }),
}];
