/**
 * Serves the support agent on loopback: on PostgreSQL if DATABASE_URL is set,
 * and otherwise on SQLite. It needs OPENAI_API_KEY, which both shops share here.
 *
 *     deno run -A examples/support/main.ts
 *     curl localhost:3000/agents/support/run -H 'authorization: Bearer north-customer' \
 *       --json '{"input":"Please refund order A-1."}'
 *     curl localhost:3000/approvals -H 'authorization: Bearer north-supervisor'
 * @module
 */

import process from "node:process";
import { postgresStore } from "@cognikit/core/postgres";
import { sqliteStore } from "@cognikit/core/sqlite";
import pg from "pg";
import { supportApp } from "./app.ts";
import { accounts, makeShops } from "./tenants.ts";

const { DATABASE_URL: connectionString, OPENAI_API_KEY: key = "" } =
  process.env;
const { app } = supportApp({
  store: connectionString
    ? postgresStore({ client: new pg.Pool({ connectionString }) })
    : sqliteStore({ path: "support.db" }),
  model: "openai/gpt-5.5",
  shops: makeShops({ north: key, south: key }),
  accounts,
  pay: (refund) => Promise.resolve(console.log("Paid", refund)),
  notify: (tenant, text) => console.log(`To ${tenant}: ${text}`),
  bill: ({ scope, usage }) => console.log("Billed", scope, usage),
});
app.listen(3000, "127.0.0.1");
