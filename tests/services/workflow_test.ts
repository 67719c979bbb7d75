import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Redis } from "ioredis";
import pg from "pg";
import { PostgresCheckpointStore } from "../../server/stores/postgres.ts";
import { RedisCheckpointStore } from "../../server/stores/redis.ts";
import { testCheckpoints } from "../support/checkpoint_suite.ts";
import { serviceUrl } from "../support/services.ts";
import { counter, rig } from "../support/workflows.ts";

const unique = () => `test-${crypto.randomUUID()}`;

testCheckpoints("PostgreSQL", () => {
  const client = new pg.Pool({ connectionString: serviceUrl("POSTGRES") });
  return {
    checkpoints: new PostgresCheckpointStore({ client, schema: unique() }),
    close: () => client.end(),
  };
});

testCheckpoints("Redis", () => {
  const client = new Redis(serviceUrl("REDIS"));
  return {
    checkpoints: new RedisCheckpointStore({ client, keyPrefix: unique() }),
    close: () => client.quit(),
  };
});

Deno.test("PostgresCheckpointStore refuses an option that it would ignore", () => {
  const client = new pg.Pool();
  assert.throws(
    () => new PostgresCheckpointStore({ client, tabel: "t" }),
    /no option "tabel"/,
  );
  assert.throws(
    () => new PostgresCheckpointStore({ client, table: "t", schema: "s" }),
    /Give one/,
  );
});

Deno.test("PostgresCheckpointStore keeps each table's checkpoints apart", async () => {
  const client = new pg.Pool({ connectionString: serviceUrl("POSTGRES") });
  const [own, other] = [unique(), unique()];
  const view = (table) => new PostgresCheckpointStore({ client, table });
  const { executor, cogitator } = rig({ store: view(own) });
  await executor.execute(counter(1), {}, { checkpoint: true });
  assert.equal((await view(own).list("counter")).length, 1);
  assert.deepEqual(await view(other).list("counter"), []);
  await cogitator.close();
  await client.end();
});

const SCRIPT = fileURLToPath(new URL("./workflow_process.ts", import.meta.url));

/** Runs a process to its end, or kills it once it hangs and "label" is known to be stored. */
async function inProcess(job) {
  const argument = JSON.stringify({ url: serviceUrl("POSTGRES"), ...job });
  const child = spawn(process.execPath, [
    "run",
    "-A",
    "--no-check",
    SCRIPT,
    argument,
  ], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  const run = { effects: [], keys: {} };
  let labelled = false;
  for await (const line of createInterface({ input: child.stdout })) {
    const { effect, key, runId, completed, ending } = JSON.parse(line);
    if (effect) run.effects.push(effect), run.keys[effect] = key;
    run.checkpointId ??= runId;
    run.ending ??= ending;
    labelled ||= completed === "label";
    if (labelled && run.effects.at(-1) === job.hangAt) child.kill("SIGKILL");
  }
  assert.deepEqual(await closed, job.hangAt ? [null, "SIGKILL"] : [0, null]);
  return run;
}

const notices = (from, to) =>
  Array.from({ length: to - from }, (_, i) => `notify ${from + i}`);

Deno.test("after SIGKILL in a node, no finished node is repeated, and that one only on request", async () => {
  const schema = unique();
  const { checkpointId, effects, keys } = await inProcess({
    schema,
    hangAt: "charge",
  });
  assert.deepEqual(effects, ["reserve", "label", "charge"]);
  const refused = await inProcess({ schema, checkpointId });
  assert.deepEqual([refused.ending, refused.effects], ["OUTCOME_UNKNOWN", []]);
  const resumed = await inProcess({ schema, checkpointId, rerun: ["charge"] });
  assert.deepEqual([resumed.ending, resumed.effects], ["completed", [
    "charge",
    ...notices(0, 5_000),
    "close",
  ]]);
  assert.equal(resumed.keys.charge, keys.charge);
});

Deno.test("after SIGKILL in an idempotent map of 5,000 items, it goes on at the item that was running", async () => {
  const job = { schema: unique(), idempotent: true };
  const hangAt = "notify 3000";
  const { checkpointId, effects, keys } = await inProcess({ ...job, hangAt });
  assert.deepEqual(effects.slice(3), notices(0, 3_001));
  const resumed = await inProcess({ ...job, checkpointId });
  assert.deepEqual([resumed.ending, resumed.effects], ["completed", [
    ...notices(3_000, 5_000),
    "close",
  ]]);
  assert.equal(resumed.keys[hangAt], keys[hangAt]);
});
