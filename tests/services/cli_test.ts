import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import pg from "pg";
import {
  assertOneLine,
  eventually,
  project,
  send,
  withShop,
} from "../cli/harness.ts";
import { serviceUrl } from "../support/services.ts";

/** A database of its own, since the command uses the default schemas. */
async function newDatabase() {
  const url = new URL(serviceUrl("POSTGRES"));
  const admin = new pg.Pool({ connectionString: url.href });
  const name = `cli_${randomUUID().replaceAll("-", "")}`;
  await admin.query(`CREATE DATABASE ${name}`);
  url.pathname = name;
  return {
    url: url.href,
    async [Symbol.asyncDispose]() {
      await admin.query(`DROP DATABASE ${name} WITH (FORCE)`);
      await admin.end();
    },
  };
}

for (
  const [store, queue] of [
    ["PostgreSQL", "POSTGRES"],
    ["PostgreSQL", "REDIS"],
    ["SQLite", "POSTGRES"],
    ["SQLite", "REDIS"],
  ]
) {
  Deno.test(`serve and worker share ${store}, with a queue on ${queue}`, async () => {
    await using database = await newDatabase();
    const onFile = store === "SQLite";
    await using app = project({
      ...withShop(),
      ".env": `COGNIKIT_DATABASE=${onFile ? "" : database.url}\n` +
        `COGNIKIT_QUEUE=${
          queue === "REDIS" ? serviceUrl(queue) : onFile ? database.url : ""
        }`,
    });
    const server = app.start(["serve", "-p", "0"]);
    const url = await server.url();
    assert.match(server.stdout, /jobs wait for cognikit worker/);
    const worker = app.start(["worker", "--drain", "600"]);
    await worker.sees(RegExp(`Store: ${store} at [^@\n]+\nWaiting for jobs`));
    const { id } = JSON.parse(
      (await send(`${url}/agents/shop/jobs`, { body: { input: "slow" } })).text,
    );
    await eventually(() => app.has("effects.txt"));
    worker.signal("SIGTERM");
    await worker.sees(/Stopping/);
    app.write("go", "");
    assert.deepEqual([(await worker.ended()).code, worker.stderr], [0, ""]);
    assert.match((await send(`${url}/jobs/${id}`)).text, /slow is done/);
    assert.equal((await server.stop()).code, 0);
    assert.equal(app.has(".cognikit"), onFile);
  });
}

Deno.test("a PostgreSQL database that is not there gives one line, without the password", async () => {
  await using app = project(withShop());
  const url = new URL(serviceUrl("POSTGRES"));
  url.password ||= "not-for-the-log";
  url.pathname = "absent";
  for (const option of ["--database", "--queue"]) {
    const result = await app.run(["worker", option, url.href]);
    assertOneLine(result, /"absent" does not exist/);
    assert.ok(!result.stderr.includes(`${url.password}@`));
  }
});
