import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import process from "node:process";
import { entries } from "../../scripts/manifests.mjs";
import { project } from "../cli/harness.ts";
import { INSTALLED, node, run } from "../support/project.ts";
import { ROOT } from "../support/repository.ts";
import { toolPath } from "../support/tools.ts";

// With no hoisting, each package and the project reach only what they declare.
Deno.test("under pnpm, every entry point loads, and a new project passes its test and type check", async () => {
  await using app = project({
    "package.json": '{ "private": true }',
    "pnpm-workspace.yaml": "hoist: false\n",
    "load.cjs": entries
      .map(({ subpath }) => subpath.replace(".", "@cognikit/core"))
      .map((specifier) => `require("${specifier}");`).join("\n"),
  });
  const env = { PATH: `${dirname(node(20))}:${process.env.PATH}` };
  async function succeeds(...command) {
    const { code, stdout, stderr } = await app
      .spawn([node(20), ...command], env).ended();
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }
  const pnpm = (...args) => succeeds(toolPath("pnpm/bin/pnpm.cjs"), ...args);

  const tarball = app.path("core.tgz");
  run("tar", "-czf", tarball, "-C", dirname(INSTALLED), "core");
  await pnpm("add", "./core.tgz");
  await succeeds("load.cjs");
  assert.match(await pnpm("exec", "cognikit", "init"), /install again/);
  await pnpm("install", "--no-frozen-lockfile");
  assert.match(await pnpm("test"), /pass 1/);
  await succeeds(join(ROOT, "node_modules/typescript/bin/tsc"));
});
