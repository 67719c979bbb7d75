/**
 * The rules of listing records and tagged entries.
 * @module
 */

import type { ListQuery, RecordHead, Tag } from "../../store/store.ts";
import { type Cases, type Probe, same, upTo } from "./probe.ts";

async function ids(
  t: Probe,
  query: Partial<ListQuery> = {},
): Promise<string[]> {
  const heads = await t.store.list({ kind: "thread", limit: 99, ...query });
  return heads.map((head) => head.id);
}

async function tagged(t: Probe, tag: Tag): Promise<string[]> {
  const found = await t.store.listTagged(tag, { limit: 99 });
  return found.map(({ record, key, value }) => `${record.id}.${key}=${value}`);
}

/** Cases about listings. */
export const listingCases: Cases = {
  async "lists one kind, most recently updated first"(t) {
    await t.write({ kind: "run", id: "other" });
    for (const id of ["b", "c", "a", "c"]) {
      await t.tick();
      await t.write(id, { summary: "1" });
    }
    await t.hold("b");
    const heads = await Promise.all(["c", "a", "b"].map((id) => t.head(id)));
    same(await t.store.list({ kind: "thread", limit: 9 }), heads, "listing");
    same(await ids(t, { limit: 2 }), ["c", "a"], "first page");
    same(await ids(t, { limit: 0 }), [], "empty page");
    same(await ids(t, { kind: "user" }), [], "listing of an unused kind");
  },

  async "lists one owner's records, the anonymous owner's, or everyone's"(t) {
    const owners = ["ada", "", "null", null];
    for (const owner of owners) {
      await t.write(`of ${typeof owner} ${owner}`, {}, owner);
    }
    for (const owner of owners) {
      same(await ids(t, { owner }), [`of ${typeof owner} ${owner}`], "listing");
    }
    same(await ids(t, { owner: "nobody" }), [], "stranger's listing");
    same((await ids(t)).length, 4, "size of the whole listing");
  },

  async "lists an owner's records by the thread that their summaries name"(t) {
    const names = (threadId: unknown) => ({
      summary: JSON.stringify({ threadId }),
    });
    const long = "😀".repeat(127);
    const threads = ["1", "", "null", "\0", "\ud83d", `${long}a`, `${long}b`];
    for (const id of threads) await t.write(id, names(id));
    await t.write("number", names(1));
    await t.write("anonymous", names("1"), null);
    await t.write({ kind: "run", id: "run" }, names("1"));
    const of = (threadId: string, query?: Partial<ListQuery>) =>
      ids(t, { owner: "ada", threadId, ...query });
    for (const id of threads) same(await of(id), [id], "thread's listing");
    same(await of("1", { owner: null }), ["anonymous"], "anonymous listing");

    await t.tick();
    await t.write("null", names("1"));
    await t.write("null", { pinned: true });
    same([await of("1"), await of("null")], [["null", "1"], []], "listings");
    same(await of("1", { limit: 1 }), ["null"], "first page");
    same(await of("1", { after: await t.head("null") }), ["1"], "second page");

    await t.write("null", { summary: "{}" });
    await t.write("1", { end: "remove" });
    same(await of("1"), [], "emptied listing");
  },

  async "pages through ties with no record missed or repeated"(t) {
    const stems = ["a", "B", "a b", "\0", "é", "😀", "\uffff", "\ud83d"];
    const all = stems.flatMap((stem) => upTo(10).map((n) => stem + n));
    await Promise.all(all.map((id, n) => t.hold(id, n % 2 ? "ada" : null)));

    for (const owner of [undefined, "ada", null]) {
      const expected = await ids(t, { owner });
      same(expected.length, owner === undefined ? 80 : 40, "size of listing");
      for (const limit of [1, 7]) {
        const seen: RecordHead[] = [];
        while (seen.length <= all.length) {
          const after = seen.at(-1);
          const page = await t.store.list({
            kind: "thread",
            owner,
            limit,
            after,
          });
          if (page.length === 0) break;
          seen.push(...page);
        }
        same(seen.map((head) => head.id), expected, `pages of ${limit}`);
      }
    }
  },

  async "pages on from a record that has since moved or gone"(t) {
    await Promise.all(upTo(10).map((n) => t.write(`r${n}`)));
    const heads = await t.store.list({ kind: "thread", limit: 99 });
    const { id, updatedAt } = heads[4];
    await t.tick();
    for (const change of [{ summary: "1" }, { end: "remove" as const }]) {
      await t.write(id, change);
      const rest = await ids(t, { after: { id, updatedAt } });
      same(rest, heads.slice(5).map((head) => head.id), "next page");
    }
  },

  async "lists the entries with a tag across records, in the order they gained it"(
    t,
  ) {
    const entry = { key: "z", value: "1", tag: "approval" as const };
    const run = { kind: "run" as const, id: "b" };
    await t.write(run, { set: [entry, { key: "plain", value: "0" }] }, null);
    await t.write("a", {
      set: [entry, { ...entry, key: "u", tag: "usage" }, {
        ...entry,
        key: "y",
      }],
    });
    same(await tagged(t, "approval"), ["b.z=1", "a.z=1", "a.y=1"], "approvals");
    same(await tagged(t, "usage"), ["a.u=1"], "usage");

    const [first, ...more] = await t.store.listTagged("approval", { limit: 1 });
    const { position } = first;
    same(
      [first, more],
      [{ ...entry, position, record: await t.head(run) }, []],
      "page",
    );
    same(Number.isInteger(position) && position > 0, true, "position");
    const next = await t.store.listTagged("approval", {
      limit: 9,
      after: position,
    });
    same(next.map(({ key }) => key), ["z", "y"], "next page");
  },

  async "keeps an entry's position only while it keeps its tag"(t) {
    const set = (key: string, value: number, tag?: Tag) =>
      t.write("a", { set: [{ key, value: String(value), tag }] });
    await set("x", 1, "approval");
    await set("y", 1, "approval");
    await set("x", 2, "approval");
    same(await tagged(t, "approval"), ["a.x=2", "a.y=1"], "after a new value");
    await set("x", 3);
    same(await tagged(t, "approval"), ["a.y=1"], "after losing the tag");
    same((await t.journal("a"))?.[0], { key: "x", value: "3" }, "entry");
    await set("x", 4, "usage");
    await set("y", 2, "usage");
    await set("x", 5, "approval");
    same(await tagged(t, "usage"), ["a.y=2"], "after changing tags");
    await set("x", 6, "usage");
    same(await tagged(t, "usage"), ["a.y=2", "a.x=6"], "after changing back");
    await t.write("a", { unset: ["y"] });
    same(await tagged(t, "usage"), ["a.x=6"], "after an unset");
  },

  async "never gives out a position again"(t) {
    const set = [{ key: "k", value: "1", tag: "usage" as const }];
    await t.write("a", { set });
    const [{ position }] = await t.store.listTagged("usage", { limit: 1 });
    await t.write("a", { end: "remove" });
    await t.write("a", { set });
    const later = await t.store.listTagged("usage", {
      limit: 9,
      after: position,
    });
    same(later.length, 1, "count of later entries");
  },

  async "shows every tagged entry once to a reader who follows racing writers"(
    t,
  ) {
    let writing = true;
    const writers = Promise.all(
      upTo(6).map(async (id) => {
        const lease = await t.hold(String(id));
        for (const n of upTo(25)) {
          const set = [{
            key: `${id}.${n}`,
            value: "1",
            tag: "usage" as const,
          }];
          await t.commit(lease, { set });
        }
      }),
    ).finally(() => writing = false);

    const seen: string[] = [];
    const reader = (async () => {
      let after: number | undefined;
      for (let last = false; !last;) {
        last = !writing;
        const page = await t.store.listTagged("usage", { limit: 999, after });
        seen.push(...page.map(({ key }) => key));
        after = page.at(-1)?.position ?? after;
        await new Promise((resolve) => setTimeout(resolve));
      }
    })();
    await Promise.all([writers, reader]);
    same(
      [seen.length, new Set(seen).size],
      [150, 150],
      "count of entries seen",
    );
  },
};
