import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { entries, manifests } from "../../scripts/manifests.mjs";
import { INSTALLED, node, PROJECT, run, write } from "../support/project.ts";
import { ROOT } from "../support/repository.ts";
import { toolPath } from "../support/tools.ts";

const json = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const wanted = manifests()["package.json"];
const peers = Object.keys(wanted.peerDependencies);

Deno.test("a default install has no install script, analytics or optional peer", () => {
  const packages = Object.entries(json(PROJECT, "default-install.json"));
  const unwanted = [...peers, "@scarf/scarf", "swagger-ui-dist"];
  const found = packages.filter(([path, { hasInstallScript }]) =>
    hasInstallScript || unwanted.includes(path.split("node_modules/").at(-1))
  );
  assert.deepEqual(found.map(([path]) => path), []);
});

Deno.test("the package has the repository's version, exports and dependencies", () => {
  const manifest = json(INSTALLED, "package.json");
  for (const field of ["version", "exports", "bin", "dependencies"]) {
    assert.deepEqual(manifest[field], wanted[field], field);
  }
});

Deno.test("the package holds no tests and no TypeScript source", () => {
  const files = readdirSync(INSTALLED, { recursive: true });
  assert.ok(files.includes("LICENSE"));
  assert.deepEqual(files.filter((f) => /_test\b|(?<!\.d)\.ts$/.test(f)), []);
});

Deno.test("the package carries the licences of the code that it copies", () => {
  const notices = readdirSync(join(INSTALLED, "dist/licenses/swagger-ui"));
  assert.ok(notices.includes("LICENSE") && notices.includes("NOTICE"));
  const file = write(
    "licenses.mjs",
    `import { playgroundAssets } from "./node_modules/${wanted.name}/dist/esm/server/playground/playground_assets.js";
    console.log(playgroundAssets.licenses);`,
  );
  assert.match(run(node(20), file), /^markdown-it\n\nCopyright/m);
});

for (const { subpath, source, stem } of entries) {
  const specifier = subpath.replace(".", wanted.name);

  Deno.test(`${specifier} gives the source's names, and one copy to import and require`, async () => {
    const file = write(
      "names.mjs",
      `import assert from "node:assert/strict";
      import { createRequire } from "node:module";
      import * as imported from "${specifier}";
      import * as unbundled from "./node_modules/${wanted.name}/dist/esm/${stem}.js";
      const required = createRequire(import.meta.url)("${specifier}");
      assert.deepEqual(Object.keys(required).sort(), Object.keys(imported));
      assert.deepEqual(Object.keys(unbundled), Object.keys(imported));
      for (const name in required) assert.equal(imported[name], required[name]);
      console.log(Object.keys(imported).join());`,
    );
    const names = Object.keys(await import(`../../${source}`));
    assert.equal(run(node(20), file), names.join());
  });
}

Deno.test("an error from one copy of the package is recognised by another", () => {
  const file = write(
    "copies.mjs",
    `import { CogitatorError as A } from "@cognikit/core";
    import { CogitatorError as B } from "./node_modules/@cognikit/core/dist/esm/mod.js";
    const options = { code: "NOT_FOUND", message: "Gone" };
    console.log(A === B, new A(options) instanceof B, new B(options) instanceof A, new Error() instanceof A);`,
  );
  assert.equal(run(node(20), file), "false true true false");
});

Deno.test("the CommonJS build has no import(), which Jest refuses", () => {
  const folder = join(INSTALLED, "dist/node");
  const found = readdirSync(folder).filter((name) =>
    name.endsWith(".cjs") &&
    /\bimport\('/.test(readFileSync(join(folder, name), "utf8"))
  );
  assert.deepEqual(found, []);
});

Deno.test("the installed command runs the demo", () => {
  const output = run(join(PROJECT, "node_modules/.bin/cognikit"), "demo");
  assert.match(output, /scripted/i);
});

Deno.test("a bundler shakes the installed package down to the client", () => {
  const script = join(ROOT, "scripts/check_bundle.ts");
  const config = `--config=${join(ROOT, "deno.json")}`;
  const sizes = run(Deno.execPath(), "run", "-A", config, script, PROJECT);
  assert.match(sizes, /core\/chat/);
});

Deno.test("publint finds no fault", () => {
  const flags = ["--strict", "--pack=false", "--level=warning"];
  const report = run(node(24), toolPath(".bin/publint"), INSTALLED, ...flags);
  assert.match(report, /All good/);
});

Deno.test("Are the Types Wrong finds no fault", () => {
  run("tar", "-czf", "installed.tgz", "-C", join(INSTALLED, ".."), "core");
  const report = run(node(24), toolPath(".bin/attw"), "installed.tgz");
  assert.match(report, /No problems found/);
});
