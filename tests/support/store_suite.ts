/**
 * What every store is tested with: the conformance cases, and random histories
 * that must give the same answers as the in-memory store.
 * @module
 */

import assert from "node:assert/strict";
import * as fc from "fast-check";
import { inMemoryStore } from "../../core/store/memory_store.ts";
import type { Lease, Store } from "../../core/store/store.ts";
import { storeConformance } from "../../core/testing/store_conformance.ts";

/** Registers the tests for one kind of store. `create` gives an empty one. */
export function testStore(name: string, create: () => Store): void {
  for (const { name: rule, run } of storeConformance(create)) {
    Deno.test(`${name} ${rule}`, run);
  }

  Deno.test(`${name} answers random histories as the in-memory store does`, async () => {
    const history = fc.array(step, { minLength: 100, maxLength: 150 });
    await fc.assert(
      fc.asyncProperty(history, async (steps) => {
        assert.deepEqual(
          await play(create(), steps),
          await play(inMemoryStore(), steps),
        );
      }),
      { seed: 20_270_102, numRuns: 12 },
    );
  });
}

/** A lease on a thread that outlasts any test. */
export function leaseOn(id: string, token = "token"): Lease {
  return { kind: "thread", id, token, ttl: 3_600_000 };
}

/** The options that acquire or create an anonymous caller's record. */
export const CREATE = { owner: null, create: true };

const maybe = <T>(some: fc.Arbitrary<T>) =>
  fc.option(some, { nil: undefined, freq: 2 });
const json = fc.string({ unit: "binary" }).map((text) => JSON.stringify(text));
const journalKey = fc.constantFrom("k", "K", "k\0", "\ud800");
const tag = fc.constantFrom("approval" as const, "usage" as const);

const step = fc.record({
  action: fc.constantFrom(
    ...Array(8).fill("commit"),
    ...Array(5).fill("acquire"),
    ...["staleCommit", "renew", "signal", "read", "read", "list", "listTagged"],
    "sweep",
  ),
  kind: fc.constantFrom("thread" as const, "run" as const),
  id: fc.constantFrom("a", "a\0"),
  owner: fc.constantFrom("ada", "ada", "ada", null),
  flag: fc.boolean(),
  gaps: fc.array(fc.integer({ min: 1, max: 3 }), { maxLength: 3 }),
  text: json,
  tag,
  range: fc.record({
    after: maybe(fc.nat(8)),
    before: maybe(fc.nat(20)),
    limit: maybe(fc.nat(4)),
    newest: fc.boolean(),
  }),
  change: fc.record({
    truncateFrom: maybe(fc.nat(20)),
    unset: fc.uniqueArray(journalKey, { maxLength: 2 }),
    set: fc.uniqueArray(
      fc.record({ key: journalKey, value: json, tag: maybe(tag) }),
      { selector: (entry) => entry.key },
    ),
    summary: maybe(json),
    pinned: maybe(fc.boolean()),
    end: fc.constantFrom(
      ...Array(5).fill(undefined),
      ...["release", "release", "remove"],
    ),
  }),
});
type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

/** Gives each step's answer, without the times and orders that may differ. */
async function play(store: Store, steps: Step[]): Promise<unknown[]> {
  const tokens = new Map<string, string[]>();
  let seq = 0;

  async function take(step: Step, index: number): Promise<unknown> {
    const { action, kind, id, owner, flag, change } = step;
    const had = tokens.get(kind + id) ?? [];
    const token = had.at(action === "staleCommit" ? -2 : -1) ?? "none";
    const lease = { ...leaseOn(id, token), kind };
    switch (action) {
      case "acquire": {
        lease.token = `token-${index}`;
        const answer = await store.acquire(lease, { owner, create: !flag });
        if ("head" in answer) tokens.set(kind + id, [...had, lease.token]);
        return answer;
      }
      case "commit":
      case "staleCommit":
        seq = (await store.read(lease))?.head.lastSeq ?? 0;
        return store.commit(lease, {
          ...change,
          append: step.gaps.map((n) => ({ seq: seq += n, value: step.text })),
          unset: change.unset.filter((k) =>
            change.set.every((e) => e.key !== k)
          ),
        });
      case "renew":
        return store.renew(lease);
      case "signal":
        return store.signal(lease, step.text);
      case "read":
        return store.read(lease, { log: step.range, journal: flag });
      case "list": {
        const query = { kind, owner: flag ? owner : undefined, limit: 9 };
        return (await store.list(query)).sort((a, b) => a.id < b.id ? -1 : 1);
      }
      case "listTagged":
        return store.listTagged(step.tag, { limit: step.range.limit ?? 99 });
      default:
        return flag ? store.erase("ada") : store.purge(kind, 0);
    }
  }

  const answers = [];
  try {
    for (const [index, step] of steps.entries()) {
      answers.push(await take(step, index));
    }
  } finally {
    await store.close();
  }
  return JSON.parse(JSON.stringify(answers, (name, value) => {
    if (["createdAt", "updatedAt", "position"].includes(name)) return undefined;
    if (name !== "journal") return value;
    return [...value].sort((a, b) => a.key < b.key ? -1 : 1);
  }));
}
