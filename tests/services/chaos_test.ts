import assert from "node:assert/strict";
import process from "node:process";
import { startPostgres } from "../support/services.ts";
import { audit } from "./chaos_audit.ts";
import { Driver } from "./chaos_driver.ts";
import { withCluster } from "./replica_cluster.ts";

/** It fixes each caller's choices and the order of the faults, but not their timing. */
const seed = Number(process.env.CHAOS_SEED ?? 1);

/** Far above what a busy machine needs. It only keeps a fault from hanging the suite. */
const LIMIT_MS = 600_000;

/** Runs a storm on a PostgreSQL of its own, and audits what is left. */
async function weather(settings, plan) {
  const postgres = await startPostgres();
  const over = new AbortController();
  const limit = setTimeout(
    () => over.abort(new Error("The storm did not end.")),
    LIMIT_MS,
  );
  const shared = { storeUrl: postgres.url, ...settings };
  return await withCluster(shared, async (cluster) => {
    const driver = new Driver(cluster, postgres, over.signal);
    await driver.start();
    await driver.storm({ seed, ...plan(Object.keys(driver.faults)) });

    // Whatever a woken process still means to do, it does before the audit.
    const exits = Object.values(driver.processes).map((each) => each.stop());
    assert.deepEqual(await Promise.all(exits), [0, 0, 0, 0, 0]);
    const reader = await cluster.start("reader");
    const threads = new Map();
    for (const id of new Set(driver.runs.map(({ threadId }) => threadId))) {
      threads.set(id, (await reader.threads.get(id)).messages);
    }
    const { counts, runs } = driver;
    console.log({ seed, runs: runs.length, ...counts });
    return { counts, broken: audit(runs, threads, cluster.entries) };
  }).finally(() => {
    clearTimeout(limit);
    over.abort();
    return postgres.stop();
  });
}

Deno.test("three servers and two workers repeat and lose nothing through 1,000 runs of chaos", async () => {
  const { counts, broken } = await weather({}, (all) => ({
    callers: 24,
    target: 1_000,
    faults: [...all, "SIGKILL", "SIGSTOP", "dropped database connections"],
  }));
  assert.deepEqual(broken, []);
  assert.ok(counts.approvals >= 300 && counts.jobs >= 200);
});

Deno.test("without the fence, the same audit finds an effect repeated", async () => {
  const { broken } = await weather({ unfenced: true }, (all) => ({
    callers: 2,
    target: 10,
    faults: all.filter((name) => name.startsWith("freeze")),
  }));
  assert.ok(
    broken.some((line) => line.startsWith("an effect was repeated")),
    broken.join("\n"),
  );
});
