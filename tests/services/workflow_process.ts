/**
 * Runs or resumes a workflow on PostgreSQL, printing a line of JSON for each
 * effect. It hangs at the effect named `hangAt`, for the test to kill it there.
 * @module
 */

import process from "node:process";
import pg from "pg";
import { Cogitator, WorkflowBuilder, WorkflowExecutor } from "../../mod.ts";
import { PostgresCheckpointStore } from "../../server/stores/postgres.ts";

const { url, schema, hangAt, idempotent, checkpointId, rerun } = JSON.parse(
  process.argv[2],
);
const print = (line) => console.log(JSON.stringify(line));

async function effect({ nodeId, index, runId, idempotencyKey: key }) {
  const name = index === undefined ? nodeId : `${nodeId} ${index}`;
  print({ effect: name, key, runId });
  if (name === hangAt) await new Promise(() => {});
  return { output: name };
}

const config = { idempotent };
const workflow = new WorkflowBuilder("order")
  .addNode("reserve", effect)
  .addNode("label", effect, { after: "reserve" })
  .addNode("charge", effect, { after: "reserve", config })
  .addMap("notify", effect, {
    after: ["label", "charge"],
    over: () => Array(5_000).fill(0),
    concurrency: 1,
    config,
  })
  .addNode("close", effect, { after: "notify" })
  .build();

const client = new pg.Pool({ connectionString: url });
const cogitator = new Cogitator({
  limits: { leaseMs: hangAt ? 2_000 : 60_000 },
});
const executor = new WorkflowExecutor(
  cogitator,
  new PostgresCheckpointStore({ client, schema }),
);
const onNodeComplete = (completed) => print({ completed });
const { status, error } = checkpointId
  ? await executor.resume(workflow, checkpointId, { rerun })
  : await executor.execute(workflow, {}, { checkpoint: true, onNodeComplete });
print({ ending: error?.code ?? status });
await cogitator.close();
await client.end();
