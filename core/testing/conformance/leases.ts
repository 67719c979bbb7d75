/**
 * The rules of acquiring, fencing, renewing and signalling.
 * @module
 */

import { type Cases, entries, keyOf, same, upTo } from "./probe.ts";

/** Cases about leases. */
export const leaseCases: Cases = {
  async "answers a ping as its first use"(t) {
    same(await t.store.ping(), undefined, "answer");
  },

  async "creates an empty record for the owner who first acquires it"(t) {
    const answer = await t.acquire(t.lease("a"));
    const { createdAt } = await t.head("a");
    const head = {
      ...keyOf("a"),
      owner: "ada",
      createdAt,
      updatedAt: createdAt,
      summary: null,
      lastSeq: 0,
      leased: true,
    };
    same(answer, { status: "acquired", head, journal: [] }, "acquisition");
    same(await t.head("a"), head, "head");
    const sane = Number.isInteger(createdAt) && createdAt > 1e12;
    same(sane && createdAt < 1e13, true, "createdAt in epoch milliseconds");
  },

  async "creates nothing unless asked to"(t) {
    const lease = t.lease("a");
    same(await t.acquire(lease, "ada", false), { status: "missing" }, "answer");
    await t.fenced(lease);
    same(await t.exists("a"), false, "existence");
  },

  async "hands the head and journal to the next holder"(t) {
    const set = [{ key: "k", value: "1", tag: "approval" as const }];
    await t.write("a", { append: entries(1, 4), set, summary: '"s"' });
    const head = { ...await t.head("a"), leased: true };
    const answer = await t.acquire(t.lease("a"), "ada", false);
    same(answer, { status: "acquired", head, journal: set }, "acquisition");
  },

  async "keeps others out until a lease is released"(t) {
    const [first, second] = [await t.hold("a"), t.lease("a")];
    same(await t.acquire(second), { status: "busy" }, "answer");
    await t.fenced(second);
    await t.commit(first, { end: "release" });
    same((await t.head("a")).leased, false, "leased");
    await t.fenced(first);
    await t.hold("a");
  },

  async "lets a lease be acquired again by its own token"(t) {
    const lease = await t.hold("a");
    await t.store.signal(lease, "stop");
    same((await t.acquire(lease)).status, "acquired", "status");
    same(await t.store.renew(lease), { held: true, signal: "stop" }, "state");
  },

  async "checks the owner before the lease"(t) {
    const owners = ["ada", "Ada", "ada ", "", "null", null];
    for (const [index, owner] of owners.entries()) {
      const lease = await t.hold(`r${index}`, owner);
      for (const change of [{}, { end: "release" as const }]) {
        await t.commit(lease, change);
        for (const other of owners.filter((other) => other !== owner)) {
          const answer = await t.acquire(t.lease(lease), other);
          same(answer, { status: "denied" }, `answer to ${other}`);
        }
      }
      same((await t.head(lease)).owner, owner, "owner");
    }
  },

  async "keeps the same id apart in each kind"(t) {
    const kinds = ["thread", "run", "request", "stream", "user"] as const;
    for (const kind of kinds) {
      const lease = await t.hold({ kind, id: "a" }, kind);
      await t.commit(lease, { append: [{ seq: 1, value: `"${kind}"` }] });
    }
    for (const kind of kinds) {
      const log = await t.log({ kind, id: "a" });
      same(log, [{ seq: 1, value: `"${kind}"` }], "log");
    }
  },

  async "gives a new, released or expired record to one of many racers"(t) {
    await t.write("released");
    await t.expired("expired");
    for (const id of ["new", "released", "expired"]) {
      const answers = await Promise.all(
        upTo(16).map(() => t.acquire(t.lease(id))),
      );
      const statuses = answers.map((answer) => answer.status).sort();
      same(statuses, ["acquired", ...Array(15).fill("busy")], `race for ${id}`);
    }
  },

  async "gives a record that owners race to create to the winner alone"(t) {
    const answers = await Promise.all(
      upTo(16).map((n) => t.acquire(t.lease("a"), String(n))),
    );
    const { owner } = await t.head("a");
    same(
      answers.map((answer) => answer.status),
      upTo(16).map((n) => String(n) === owner ? "acquired" : "denied"),
      "statuses",
    );
  },

  async "lets an expired lease go on if nobody has taken over"(t) {
    await t.commit(await t.expired("a"), { append: entries(1) });
    await t.commit(await t.expired("b"), {});
    same(await t.store.renew(await t.expired("c")), { held: true }, "renewal");
    for (const id of ["a", "b", "c"]) {
      same(
        await t.acquire(t.lease(id)),
        { status: "busy" },
        `answer for ${id}`,
      );
    }
  },

  async "fences a lease for good once another has taken over"(t) {
    const old = await t.expired("a");
    const taker = await t.hold("a");
    await t.commit(taker, { append: entries(1) });
    await t.fenced(old);
    await t.commit(taker, { end: "release" });
    await t.fenced(old);
  },

  async "lets either a late commit or a takeover win, never both"(t) {
    for (const n of upTo(10)) {
      const old = await t.expired(`r${n}`);
      const commit = () => t.store.commit(old, { append: entries(1) });
      const early = n % 2 ? commit() : undefined;
      const [{ status }, { held }] = await Promise.all([
        t.acquire(t.lease(old)),
        early ?? commit(),
      ]);
      same(status, held ? "busy" : "acquired", "takeover");
      same(await t.log(old), held ? entries(1) : [], "log");
    }
  },

  async "answers each of many renewals at once for its own lease"(t) {
    const leases = await Promise.all(upTo(12).map((n) => t.hold(`r${n}`)));
    await t.store.signal(leases[3], "stop");
    await t.commit(leases[5], { end: "release" });
    const stranger = t.lease(leases[3]);
    const states = await Promise.all(
      [...leases, stranger, leases[3]].map((lease) => t.store.renew(lease)),
    );
    const expected = leases.map((_, n) =>
      n === 3 ? { held: true, signal: "stop" } : { held: n !== 5 }
    );
    same(states, [...expected, { held: false }, expected[3]], "states");
  },

  async "tells the holder of the latest signal whenever it uses its lease"(t) {
    const lease = await t.hold("a");
    same(await t.store.renew(lease), { held: true }, "state");
    for (const signal of ["first", "", "last"]) {
      same(await t.store.signal(keyOf("a"), signal), true, "delivery");
      same(await t.store.renew(lease), { held: true, signal }, "renewal");
      const state = await t.store.commit(lease, { summary: "1" });
      same(state, { held: true, signal }, "commit");
    }
    const last = await t.store.commit(lease, { end: "release" });
    same(last, { held: true, signal: "last" }, "release");
  },

  async "delivers no signal where no lease is in force"(t) {
    await t.write("released");
    await t.expired("expired");
    for (const id of ["missing", "released", "expired"]) {
      same(await t.store.signal(keyOf(id), "stop"), false, `delivery to ${id}`);
      same(await t.store.renew(await t.hold(id)), { held: true }, "state");
    }
  },

  async "keeps a signal from every later lease"(t) {
    for (const end of ["release", "remove", undefined] as const) {
      const lease = await t.hold(`r-${end}`);
      await t.store.signal(lease, "stop");
      await t.commit({ ...lease, ttl: 1 }, { end });
      if (!end) await t.expiry(lease);
      same(await t.store.renew(await t.hold(lease)), { held: true }, "state");
    }
  },
};
