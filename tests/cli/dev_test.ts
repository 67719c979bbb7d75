import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { createClient } from "@cognikit/core/http";
import { eventually, project, send, withShop } from "./harness.ts";

const DEV = ["dev", "--port", "0"];
const CONFIG = `
import { Agent } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";
import { word } from "./lib/word.ts";
import { mark } from "../shared/mark.json";
const model = scriptedModel(() => word + process.env.NAME + mark);
export default { agents: { a: new Agent({ name: "a", model }) } };`;

Deno.test("dev reloads on the same port for code, imported data and .env, and outlives a broken file", async () => {
  await using app = project({
    "app/cognikit.config.ts": CONFIG,
    "app/.env": "NAME=Ann",
    "shared/mark.json": '{ "mark": "." }',
  });
  const dev = app.start([...DEV, "-c", "app"]);
  await dev.sees(/Waiting for a change/);
  app.write("app/lib/word.ts", 'export const word = "Hi ";');
  const baseUrl = await dev.url();
  const client = createClient({ baseUrl, retry: false });
  const says = (text) =>
    eventually(
      () =>
        client.agents.run("a", { input: "?", threadId: "t" }).then(
          ({ output }) => output === text,
          () => false,
        ),
      () => `${text}\n${dev.stdout}${dev.stderr}`,
    );
  await says("Hi Ann.");
  app.write("app/.env", "NAME=Bo");
  await says("Hi Bo.");
  app.write("shared/mark.json", '{ "mark": "!" }');
  await says("Hi Bo!");

  app.write("app/lib/word.ts", "\nexport const word = ;");
  await dev.sees(/cognikit: Cannot load app\/lib\/word.ts:2: /);
  app.write("app/lib/word.tmp", 'export const word = "Bye ";');
  renameSync(app.path("app/lib/word.tmp"), app.path("app/lib/word.ts"));
  await says("Bye Bo!");

  assert.equal((await client.threads.get("t")).messages[1].content, "Hi Ann.");
  assert.equal((await dev.stop()).code, 0);
  assert.doesNotMatch(dev.stderr, /\n\s+at /);
  await assert.rejects(send(`${baseUrl}/health`));
});

Deno.test("dev serves the playground, which lists chat's threads too, and leaves no server when killed", async () => {
  await using app = project(withShop());
  await app.run(["chat", "-t", "earlier"], { input: "Hi" });
  const dev = app.start(DEV);
  const baseUrl = await dev.url();
  assert.equal((await send(baseUrl)).headers.location, "/playground");
  assert.match((await send(`${baseUrl}/playground`)).text, /^<!doctype html>/i);
  assert.equal(
    (await send(`${baseUrl}/playground`, { headers: { host: "other.test" } }))
      .status,
    403,
  );
  const { threads } = await createClient({ baseUrl }).threads.list();
  assert.deepEqual(threads.map(({ id }) => id), ["earlier"]);
  await dev.stop("SIGKILL");
  await assert.rejects(send(`${baseUrl}/health`));
});

Deno.test("dev signs no one in on a public address", async () => {
  await using app = project(withShop());
  const url = await app.start([
    ...DEV,
    "--host",
    "0.0.0.0",
    "--allow-anonymous",
  ]).url();
  assert.equal(
    (await send(`${url.replace("0.0.0.0", "127.0.0.1")}/threads`)).status,
    401,
  );
});
