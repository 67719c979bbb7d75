/**
 * Serves a team under each strategy from PostgreSQL. As a program, it makes the
 * requests that it is given, prints each payment, and kills itself in the middle.
 * @module
 */

import { writeSync } from "node:fs";
import process from "node:process";
import pg from "pg";
import { createHandler } from "../../core/http/mod.ts";
import { faultyStore } from "../../core/testing/mod.ts";
import { postgresStore } from "../../server/stores/postgres.ts";
import { payTool, runtime } from "../swarms/cast.ts";
import { PAUSES, team } from "../swarms/team.ts";

/** `onPay(strategy, payer)` is the effect of the tool, and `onStore` sees each call to the store. */
export function serve({ url, schema, approvals, leaseMs }, onPay, onStore?) {
  const client = new pg.Pool({ connectionString: url });
  const store = postgresStore({ client, schema });
  const cogitator = runtime({
    memory: onStore ? faultyStore(store, onStore) : store,
    limits: { leaseMs },
  });
  const swarms = Object.fromEntries(
    Object.keys(PAUSES).map((strategy) => {
      const execute = ({ to }) => onPay(strategy, to);
      const pay = payTool({ requiresApproval: approvals, execute });
      return [strategy, team(strategy, pay).config];
    }),
  );
  const auth = () => ({ userId: "ann" });
  const handle = createHandler({ cogitator, swarms, auth });
  return {
    async send({ path, body, key }) {
      const response = await handle(
        new Request(`http://localhost${path}`, {
          method: body ? "POST" : "GET",
          headers: {
            "content-type": "application/json",
            ...key && { "idempotency-key": key },
          },
          body: JSON.stringify(body),
        }),
      );
      return await response.json();
    },
    close: () => cogitator.close().then(() => client.end()),
  };
}

if (import.meta.main) {
  const { requests, dieAtCommit, ...job } = JSON.parse(process.argv[2]);
  const die = () => process.kill(process.pid, "SIGKILL");
  let unpaid = Object.values(PAUSES).reduce((sum, [first]) => sum + first, 0);
  const server = serve(job, async (strategy, payer) => {
    writeSync(1, `${strategy} ${payer}\n`);
    if (dieAtCommit) return;
    // Each run stops in its first payments, and the last of those ends them all.
    if (--unpaid === 0) die();
    await new Promise(() => {});
  }, ({ method, index }) => {
    if (method === "commit" && index === dieAtCommit) die();
  });
  console.error(await Promise.all(requests.map(server.send)));
  await server.close();
}
