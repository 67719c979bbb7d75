import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { evalArgs } from "../../tests/support/eval_args.ts";
import { CREATE, leaseOn, testStore } from "../../tests/support/store_suite.ts";
import { sqliteStore } from "./sqlite.ts";
import { Connection } from "./sqlite/driver.ts";

const folder = fs.mkdtempSync(`${tmpdir()}/cognikit-sqlite-`);
const cleanUp = () => fs.rmSync(folder, { recursive: true, force: true });
// `deno test` sends only "unload", and Node only "exit".
globalThis.addEventListener?.("unload", cleanUp);
process.on("exit", cleanUp);
const newPath = () => `${folder}/${crypto.randomUUID()}/data/store.db`;
const lease = leaseOn("a");

testStore("sqliteStore", () => sqliteStore({ path: newPath() }));

/** Runs `code` in another process, with `store` open on the file. */
function inProcess(path, code) {
  const script = `
    import { sqliteStore } from "${import.meta.resolve("./sqlite.ts")}";
    const store = sqliteStore({ path: ${
    JSON.stringify(path)
  }, timeout: 60_000 });
    ${code}`;
  const stdio = ["pipe", "pipe", "inherit"];
  return spawn(process.execPath, evalArgs(script), { stdio });
}

Deno.test("sqliteStore lets processes race to set up a file and then take turns", async () => {
  const path = newPath();
  const children = [1, 2, 3, 4].map(() =>
    inProcess(
      path,
      `console.log("loaded");
      await Array.fromAsync(process.stdin);
      for (let done = 0; done < 25;) {
        const lease = { kind: "thread", id: "a", token: crypto.randomUUID(), ttl: 1e6 };
        const { head } = await store.acquire(lease, { owner: null, create: true });
        if (!head) continue;
        const append = [{ seq: head.lastSeq + 1, value: "0" }];
        await store.commit(lease, { append, end: "release" });
        done++;
      }`,
    )
  );
  await Promise.all(children.map((child) => once(child.stdout, "data")));
  const endings = children.map((child) => once(child, "close"));
  for (const child of children) child.stdin.end();
  for (const [code] of await Promise.all(endings)) assert.equal(code, 0);

  const store = sqliteStore({ path });
  assert.equal((await store.read(lease, { log: {} })).log.length, 100);
  await store.close();
});

Deno.test("sqliteStore keeps an acknowledged commit when its process is killed", async () => {
  const path = newPath();
  const child = inProcess(
    path,
    `const lease = ${JSON.stringify(lease)};
    await store.acquire(lease, { owner: null, create: true });
    await store.commit(lease, { summary: "1" });
    process.kill(process.pid, "SIGKILL");`,
  );
  assert.deepEqual(await once(child, "close"), [null, "SIGKILL"]);
  const store = sqliteStore({ path });
  assert.equal((await store.read(lease)).head.summary, "1");
  await store.close();
});

Deno.test("sqliteStore reads on while a write waits for another connection's lock", async () => {
  const path = newPath();
  const store = sqliteStore({ path, timeout: 60_000 });
  const hasty = sqliteStore({ path, timeout: 20 });
  await Promise.all([store.acquire(lease, CREATE), hasty.ping()]);
  const other = new Connection(path);
  other.exec("BEGIN IMMEDIATE");

  const waiting = store.commit(lease, { summary: "1" });
  await assert.rejects(hasty.commit(lease, { summary: "2" }), {
    code: "MEMORY_UNAVAILABLE",
    message: /locked/,
  });
  assert.equal((await store.read(lease)).head.summary, null);
  assert.deepEqual(await store.renew(lease), { held: true });

  other.exec("COMMIT");
  await waiting;
  assert.equal((await hasty.read(lease)).head.summary, "1");
  other.close();
  await Promise.all([store.close(), hasty.close()]);
});

Deno.test("sqliteStore undoes a write that fails halfway, and keeps those grouped with it", async () => {
  const store = sqliteStore({ path: ":memory:" });
  const leases = ["a", "b", "c"].map((id) => leaseOn(id));
  await Promise.all(leases.map((lease) => store.acquire(lease, CREATE)));
  const append = [{ seq: 1, value: "1" }];
  const outcomes = await Promise.allSettled(
    leases.map((lease) =>
      store.commit(lease, { append, summary: lease.id === "b" ? true : "1" })
    ),
  );
  assert.match(outcomes[1].reason.message, /got boolean/);
  const found = await Promise.all(
    leases.map((it) => store.read(it, { log: {} })),
  );
  assert.deepEqual(found.map(({ log }) => log), [append, [], append]);
  await store.close();
});

Deno.test("closing a sqliteStore finishes its writes and leaves one complete file", async () => {
  const path = newPath();
  const store = sqliteStore({ path });
  await store.acquire(lease, CREATE);
  await Promise.all([store.commit(lease, { summary: "1" }), store.close()]);
  await assert.rejects(store.ping(), /closed/);

  fs.copyFileSync(path, `${path} copy`);
  const copy = sqliteStore({ path: pathToFileURL(`${path} copy`) });
  assert.equal((await copy.read(lease)).head.summary, "1");
  await copy.close();
});

Deno.test("sqliteStore refuses a file that a newer release has migrated", async () => {
  const path = newPath();
  const first = sqliteStore({ path });
  await first.ping();
  await first.close();
  const db = new Connection(path);
  db.exec("INSERT INTO cognikit_migrations VALUES (99)");
  db.close();
  await assert.rejects(sqliteStore({ path }).ping(), {
    code: "CONFIGURATION_ERROR",
    message: /version 99.*Upgrade/,
  });
});

Deno.test("sqliteStore leaves a file that is no database alone, and tries again later", async () => {
  const path = `${folder}/notes.txt`;
  const text = "These are somebody's notes.\n".repeat(50);
  fs.writeFileSync(path, text);
  const store = sqliteStore({ path });
  await assert.rejects(store.ping(), /notes\.txt: file is not a database/);
  assert.equal(fs.readFileSync(path, "utf8"), text);
  fs.rmSync(path);
  await store.ping();
  await store.close();
});

Deno.test("sqliteStore refuses options that name no local file", () => {
  for (
    const options of [undefined, "a.db", { path: "" }, { path: "libsql://db" }]
  ) {
    assert.throws(() => sqliteStore(options), /needs the path of a local file/);
  }
  assert.throws(
    () => sqliteStore({ path: "a.db", timeout: 0 }),
    /timeout must/,
  );
});
