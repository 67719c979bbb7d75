/**
 * The rules of logs, journals, summaries and the text in them.
 * @module
 */

import type { Change, LogRange } from "../../store/store.ts";
import { byKey, type Cases, entries, keyOf, same, upTo } from "./probe.ts";

/** Texts that a database may refuse, damage, or take for one another. */
const AWKWARD = [
  ...["", " ", "a", "A", "a ", "a\0", "a\0b", "\0", "\\u0000", "\\", "a\nb"],
  ...["\ud83d", "\ude00", "\ufffd", "😀", "\u00e9", "e\u0301", "\ufeffa"],
  ...["null", "NULL", "1", "1.0", "01", '"', '"a"', "'; --", "%", "_", "*"],
  ...["{a,b}", "a:b", "$1", "__proto__", "constructor"],
];

/** Text that takes three bytes a character, and does not compress. */
function bulky(length: number): string {
  let state = 1;
  return upTo(length).map(() => {
    state = state * 48_271 % 2_147_483_647;
    return String.fromCharCode(0x4e00 + state % 0x5000);
  }).join("");
}

/** Cases about what a record holds. */
export const contentCases: Cases = {
  async "reads only the parts that are asked for"(t) {
    const [log, journal] = [entries(1), [{ key: "k", value: "1" }]];
    await t.write("a", { append: log, set: journal });
    const head = await t.head("a");
    for (const parts of [undefined, {}, { log: {} }, { journal: true }]) {
      same(await t.store.read(keyOf("a"), parts), {
        head,
        log: parts?.log ? log : [],
        journal: parts?.journal ? journal : [],
      }, "snapshot");
    }
  },

  async "reads any stretch of a log, oldest first"(t) {
    await t.write("a", { append: entries(2, 3, 9) });
    await t.write("a", { append: entries(10, 11, 100) });
    const ranges: [LogRange, number[]][] = [
      [{}, [2, 3, 9, 10, 11, 100]],
      [{ newest: true }, [2, 3, 9, 10, 11, 100]],
      [{ after: 9 }, [10, 11, 100]],
      [{ before: 10 }, [2, 3, 9]],
      [{ after: 4, before: 50 }, [9, 10, 11]],
      [{ limit: 2 }, [2, 3]],
      [{ limit: 4, newest: true }, [9, 10, 11, 100]],
      [{ after: 2, before: 100, limit: 2 }, [3, 9]],
      [{ after: 2, before: 100, limit: 2, newest: true }, [10, 11]],
      [{ after: 10, limit: 50, newest: true }, [11, 100]],
      [{ limit: 0 }, []],
      [{ limit: 0, newest: true }, []],
      [{ before: 0 }, []],
      [{ after: 100 }, []],
      [{ after: 10, before: 3 }, []],
    ];
    for (const [range, seqs] of ranges) {
      same(await t.log("a", range), entries(...seqs), JSON.stringify(range));
    }
  },

  async "keeps a seq as large as the largest safe integer"(t) {
    const append = entries(2 ** 31, 2 ** 53 - 2, 2 ** 53 - 1);
    await t.write("a", { append });
    same(await t.log("a"), append, "log");
    same((await t.head("a")).lastSeq, 2 ** 53 - 1, "lastSeq");
  },

  async "truncates before it appends, and never lowers lastSeq"(t) {
    await t.write("a", { append: entries(1, 2, 3) });
    await t.write("a", { truncateFrom: 2, append: entries(4) });
    same(await t.log("a"), entries(1, 4), "log");
    await t.write("a", { truncateFrom: 1 });
    same(await t.log("a"), [], "log");
    same((await t.head("a")).lastSeq, 4, "lastSeq");
  },

  async "sets, replaces and unsets journal entries"(t) {
    const set = ["a", "b", "c"].map((key) => ({ key, value: "1" }));
    await t.write("a", { set });
    await t.write("a", { unset: ["a", "z"], set: [{ key: "b", value: "2" }] });
    same(await t.journal("a"), [{ key: "b", value: "2" }, set[2]], "journal");
  },

  async "keeps the summary until it is replaced"(t) {
    await t.write("a", { summary: '"old"' });
    await t.write("a", { append: entries(1) });
    same((await t.head("a")).summary, '"old"', "summary");
    await t.write("a", { summary: "null" });
    same((await t.head("a")).summary, "null", "summary");
  },

  async "refuses a whole change whose seq does not rise, and no other"(t) {
    const [lease, bystander] = [await t.hold("a"), await t.hold("b")];
    await t.commit(lease, { append: entries(1, 5) });
    await t.commit(lease, { truncateFrom: 5 });
    const all = { log: {}, journal: true };
    const before = await t.store.read(lease, all);
    for (const [n, seqs] of [[1], [5], [6, 6], [8, 7], [6.5]].entries()) {
      const [bad] = await Promise.allSettled([
        t.store.commit(lease, {
          truncateFrom: 1,
          append: entries(...seqs),
          set: [{ key: "k", value: "1" }],
          summary: "1",
          end: "release",
        }),
        t.commit(bystander, { append: entries(n + 1) }),
      ]);
      same(bad.status, "rejected", `outcome of appending ${seqs}`);
    }
    same(await t.store.read(lease, all), before, "record");
    same(await t.log("b"), entries(...upTo(5)), "other record's log");
  },

  async "never shows a reader half of a change"(t) {
    const lease = await t.hold("a");
    await Promise.all([
      (async () => {
        for (const seq of upTo(30)) {
          await t.commit(lease, {
            truncateFrom: 1,
            append: entries(seq),
            set: [{ key: "k", value: String(seq) }],
            summary: String(seq),
          });
        }
      })(),
      ...upTo(3).map(async () => {
        for (const _ of upTo(30)) {
          const { head, log, journal } =
            (await t.store.read(lease, { log: {}, journal: true }))!;
          const values = [head.summary, log[0]?.value, journal[0]?.value];
          const seq = head.lastSeq ? String(head.lastSeq) : null;
          same(values, [seq, seq, seq], "snapshot");
        }
      }),
    ]);
  },

  async "moves updatedAt for each write, and for nothing else"(t) {
    const changes: Change[] = [
      { append: entries(1) },
      { truncateFrom: 1 },
      { set: [{ key: "k", value: "1" }] },
      { unset: ["k"] },
      { summary: "1" },
      { pinned: true },
    ];
    await t.write("a");
    let last = await t.head("a");
    for (const change of changes) {
      await t.tick();
      const lease = await t.hold("a");
      await t.store.renew(lease);
      await t.store.signal(lease, "stop");
      await t.commit(lease, { append: [], set: [], unset: [], end: "release" });
      same(await t.head("a"), last, "head after a bare release");

      await t.write("a", change);
      const head = await t.head("a");
      same(head.updatedAt > last.updatedAt, true, JSON.stringify(change));
      same(head.createdAt, last.createdAt, "createdAt");
      last = head;
    }
  },

  async "shares no object with its callers"(t) {
    const [append, set] = [entries(1), [{ key: "k", value: "1" }]];
    await t.write("a", { append, set });
    const read = (await t.store.read(keyOf("a"), { log: {}, journal: true }))!;
    for (const entry of [...append, ...set, ...read.log, ...read.journal]) {
      entry.value = "0";
    }
    read.head.owner = "eve";
    same(await t.log("a"), entries(1), "log");
    same(await t.journal("a"), [{ key: "k", value: "1" }], "journal");
    same((await t.head("a")).owner, "ada", "owner");
  },

  async "compares ids and owners exactly, whatever text they hold"(t) {
    const long = [bulky(255), "\0".repeat(255)]
      .flatMap((text) => [text + "a", text + "b"]);
    const texts = [...AWKWARD, ...long];
    const ownerOf = (id: string) => long.includes(id) ? bulky(2_000) + id : id;
    for (const id of texts) await t.hold(id, ownerOf(id));
    for (const id of texts) {
      const owner = ownerOf(id);
      const heads = await t.store.list({ kind: "thread", owner, limit: 9 });
      same(heads.map((it) => [it.id, it.owner]), [[id, owner]], "listing");
      same([await t.head(id)], heads, "head");
      same(await t.store.erase(owner), 1, "count erased");
    }
  },

  async "keeps keys, values and signals exactly, whatever text they hold"(t) {
    const long = [bulky(1_023) + "a", bulky(1_023) + "b", "\0".repeat(1_024)];
    const set = [...AWKWARD, ...long].map((key) => (
      { key, value: JSON.stringify(key), tag: "usage" as const }
    ));
    const append = [
      ...set.map(({ value }) => value),
      ...[
        "null",
        "1e+21",
        '{"b":1,"a":2}',
        JSON.stringify({ a: [1] }, null, 2),
      ],
    ].map((value, index) => ({ seq: index + 1, value }));
    const summary = JSON.stringify(AWKWARD);
    const lease = await t.hold(bulky(256));
    await t.commit(lease, { append, set, summary });

    same(await t.log(lease), append, "log");
    same(await t.journal(lease), byKey(set), "journal");
    same((await t.head(lease)).summary, summary, "summary");
    const tagged = await t.store.listTagged("usage", { limit: 99 });
    same(
      tagged.map(({ key, value, tag }) => ({ key, value, tag })),
      set,
      "tags",
    );

    const signal = AWKWARD.join("");
    await t.store.signal(lease, signal);
    const unset = set.slice(1).map(({ key }) => key);
    same(
      await t.store.commit(lease, { unset }),
      { held: true, signal },
      "state",
    );
    same(await t.journal(lease), [set[0]], "journal");
  },

  async "takes a large value, and thousands of entries in one change"(t) {
    const value = JSON.stringify('é😀"\0'.repeat(200_000));
    const append = [...entries(...upTo(5_000)), { seq: 5_001, value }];
    const set = append.map(({ seq, value }) => ({ key: `k${seq}`, value }));
    await t.write("a", { append, set });
    same(await t.log("a"), append, "log");
    same(await t.journal("a"), byKey(set), "journal");
    await t.write("a", { unset: set.map(({ key }) => key) });
    same(await t.journal("a"), [], "journal");
  },
};
