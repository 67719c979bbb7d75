/**
 * The rules of removing, purging and erasing.
 * @module
 */

import type { Change } from "../../store/store.ts";
import { type Cases, entries, HOUR, type Probe, same, upTo } from "./probe.ts";

const CONTENTS: Change = {
  append: entries(1, 2),
  set: [{ key: "k", value: "1", tag: "approval" }],
  summary: "1",
};

/** Checks that the only thread, `a`, left nothing for a new owner to find. */
async function leftNothing(t: Probe): Promise<void> {
  same(await t.exists("a"), false, "existence");
  for (const owner of [undefined, "ada"]) {
    same(
      await t.store.list({ kind: "thread", owner, limit: 9 }),
      [],
      "listing",
    );
  }
  await t.hold("a", "grace");
  const { owner, summary, lastSeq } = await t.head("a");
  same([owner, summary, lastSeq], ["grace", null, 0], "new head");
  same([await t.log("a"), await t.journal("a")], [[], []], "new contents");
  same(
    await t.store.listTagged("approval", { limit: 9 }),
    [],
    "tagged entries",
  );
}

/** Cases about removing records. */
export const removalCases: Cases = {
  async "removes a record whole, and fences its lease from the next one"(t) {
    const lease = await t.hold("a");
    await t.commit(lease, CONTENTS);
    await t.commit(lease, { append: entries(3), end: "remove" });
    await t.fenced(lease);
    await leftNothing(t);
    await t.fenced(lease);
  },

  async "purges a record whole"(t) {
    await t.write("a", CONTENTS);
    same(await t.store.purge("thread", 0), 1, "count");
    await leftNothing(t);
  },

  async "erases a record whole, even one that is leased and pinned"(t) {
    const lease = await t.hold("a");
    await t.commit(lease, { ...CONTENTS, pinned: true });
    same(await t.store.erase("ada"), 1, "count");
    await leftNothing(t);
    await t.fenced(lease);
  },

  async "purges only what is old enough, and of the kind asked for"(t) {
    await t.write("a");
    await t.write({ kind: "run", id: "a" });
    await t.tick();
    same(await t.store.purge("thread", HOUR), 0, "count of young records");
    same(await t.store.purge("thread", Infinity), 0, "count with no end");
    same(await t.store.purge("thread", 2), 1, "count of old records");
    same(await t.exists({ kind: "run", id: "a" }), true, "other kind's fate");
  },

  async "purges neither leased nor pinned records"(t) {
    await t.hold("leased");
    await t.write("pinned", { pinned: true });
    await t.write("pinned", { summary: "1" });
    const expired = await t.expired("expired");
    same(await t.store.purge("thread", 0), 1, "count");
    same(await t.exists("expired"), false, "expired record's fate");
    await t.fenced(expired);
    await t.write("pinned", { pinned: false });
    same(await t.store.purge("thread", 0), 1, "count once unpinned");
    same(await t.exists("leased"), true, "leased record's fate");
  },

  async "erases one owner's records of every kind, and nobody else's"(t) {
    for (
      const kind of ["thread", "run", "request", "stream", "user"] as const
    ) {
      await t.write({ kind, id: "mine" }, {}, "null");
    }
    await t.write("anonymous", CONTENTS, null);
    await t.write("other", CONTENTS, "null2");
    same(await t.store.erase("null"), 5, "count");
    same(await t.store.erase("null"), 0, "count the second time");
    for (const id of ["anonymous", "other"]) {
      same(await t.log(id), CONTENTS.append, `log of ${id}`);
    }
  },

  async "purges and erases hundreds of records in one call"(t) {
    const { store } = t;
    for (
      const remove of [() => store.purge("thread", 0), () => store.erase("ada")]
    ) {
      for (const round of upTo(9)) {
        await Promise.all(upTo(50).map((n) => t.write(`${round}.${n}`)));
      }
      same(await remove(), 450, "count");
    }
  },

  async "counts each record once when removals race renewals and commits"(t) {
    const leases = await Promise.all(
      upTo(30).map((n) => t.hold(`r${n}`, "ada", 1)),
    );
    const [counts] = await Promise.all([
      Promise.all([
        t.store.erase("ada"),
        t.store.purge("thread", 0),
        t.store.erase("ada"),
      ]),
      ...leases.reverse().flatMap((lease) => [
        t.store.renew(lease),
        t.store.commit(lease, CONTENTS),
      ]),
    ]);
    same(counts[0] + counts[1] + counts[2], 30, "total count");
    await leftNothing(t);
  },
};
