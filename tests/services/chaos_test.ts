import assert from "node:assert/strict";
import process from "node:process";
import { startPostgres } from "../support/services.ts";
import { audit } from "./chaos_audit.ts";
import { Driver } from "./chaos_driver.ts";
import { auditStreams } from "./chaos_streams.ts";
import { sql, until, withCluster } from "./replica_cluster.ts";

/** It fixes each caller's choices and the order of the faults, but not their timing. */
const seed = Number(process.env.CHAOS_SEED ?? 1);

/** Runs the whole storm with no fence, to show that it then fails. */
const unfenced = !!process.env.CHAOS_UNFENCED;

/** Far above what a busy machine needs. It only keeps a fault from hanging the suite. */
const LIMIT_MS = 600_000;

/** Makes the store's functions take any lease's token for the one in force. */
async function removeFence(url, schema) {
  for (const name of ["commit", "renew"]) {
    const [{ fenced }] = await sql(
      url,
      "SELECT pg_get_functiondef($1::regproc) AS fenced",
      [`${schema}.${name}`],
    );
    const unfenced = fenced.replace(/ AND token = (_|l\.)token/g, "");
    assert.notEqual(unfenced, fenced);
    await sql(url, unfenced);
  }
}

/** Runs a storm on a PostgreSQL of its own, and audits what is left. */
async function weather({ unfenced }, plan) {
  const postgres = await startPostgres();
  const over = new AbortController();
  let driver;
  const limit = setTimeout(() => {
    const pending = JSON.stringify(driver.pending);
    over.abort(new Error(`The storm did not end: ${pending}`));
  }, LIMIT_MS);
  const shared = {
    storeUrl: postgres.url,
    resumableStreams: true,
    noteFrames: true,
  };
  return await withCluster(shared, async (cluster) => {
    driver = new Driver(cluster, postgres, over.signal);
    await driver.start();
    // The first use of the store makes its schema.
    await until(async () => (await driver.processes.a.ready()).status === "ok");
    if (unfenced) await removeFence(postgres.url, cluster.schema);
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
    const { broken, whole } = auditStreams(runs, threads, cluster.entries);
    broken.push(...audit(runs, threads, cluster.entries));
    counts["whole resumed streams"] = whole;
    counts.effects = cluster.entries("effect").length;
    counts["left in doubt"] = runs.filter(({ verb, approved, output, code }) =>
      code
        ? code !== "RUN_NOT_PAUSED"
        : (verb === "act" || approved) && !output.startsWith("Done")
    ).length;
    console.log({ seed, runs: runs.length, ...counts, broken });
    return { counts, broken };
  }).finally(() => {
    clearTimeout(limit);
    over.abort();
    return postgres.stop();
  });
}

Deno.test("three servers and two workers repeat and lose nothing through 1,000 runs of chaos", async () => {
  const { counts, broken } = await weather({ unfenced }, (all) => ({
    callers: 24,
    target: 1_000,
    faults: [...all, "SIGKILL", "SIGSTOP", "dropped database connections"],
  }));
  assert.deepEqual(broken, []);
  assert.ok(counts.approvals >= 300 && counts.jobs >= 200);
  assert.ok(counts["whole resumed streams"] >= 300);
  // Doing nothing would repeat nothing. Each fault can catch only the runs under way.
  assert.ok(counts.effects >= 500 && counts["left in doubt"] <= 50);
});

Deno.test("without the fence, the same audit finds an effect repeated", async () => {
  const { broken } = await weather({ unfenced: true }, (all) => ({
    callers: 2,
    target: 10,
    faults: all.filter((name) => name.startsWith("freeze between")),
  }));
  assert.ok(
    broken.some((line) => line.startsWith("an effect was repeated")),
    broken.join("\n"),
  );
});
