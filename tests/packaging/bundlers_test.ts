import assert from "node:assert/strict";
import * as esbuild from "esbuild";
import { project } from "../cli/harness.ts";
import { node, PROJECT, run } from "../support/project.ts";

/** Runs `contents` as a bundle, in a folder that has only an empty copy of each `external`. */
async function runBundled(contents, external = []) {
  await using app = project();
  const outfile = app.path("bundle.cjs");
  await esbuild.build({
    stdin: { contents, resolveDir: PROJECT },
    bundle: true,
    platform: "node",
    logLevel: "silent",
    external,
    outfile,
  }).finally(() => esbuild.stop());
  for (const name of external) app.write(`node_modules/${name}/index.js`, "");
  return run(node(20), outfile);
}

Deno.test("a bundled Koa app serves its static files, with no optional peer installed", async () => {
  const output = await runBundled(`
    import Koa from "koa";
    import { Cogitator } from "@cognikit/core";
    import { cogitatorApp } from "@cognikit/core/koa";
    const router = cogitatorApp({ cogitator: new Cogitator(), enableSwagger: true, playground: true });
    const server = new Koa().use(router.routes()).listen(0, "127.0.0.1", async () => {
      const get = (path) => fetch(new URL(path, "http://127.0.0.1:" + server.address().port + "/docs"));
      const [script] = (await (await get("")).text()).match(/[^"]*swagger-ui-bundle[^"]*/);
      console.log((await get(script)).status, (await get("/playground")).status);
      process.exit();
    });`);
  assert.equal(output, "200 200");
});

for (const [driver, scheme] of [["pg", "postgres"], ["ioredis", "redis"]]) {
  Deno.test(`the queue bundles without ${driver}, and names it when it is needed`, async () => {
    const output = await runBundled(
      `import { bullQueue } from "@cognikit/core/queue";
      bullQueue({ url: "${scheme}://127.0.0.1:1" }).add("job")
        .catch((error) => console.log(error.message));`,
      ["bullmq"],
    );
    assert.match(output, new RegExp(`npm install ${driver}$`));
  });
}
