/**
 * Builds the package that is released to npm, in `npm/`: ESM and types by dnt,
 * and CommonJS from that ESM. It needs JSR: run `deno task build:npm`.
 * @module
 */

import fs from "node:fs";
import { join } from "node:path";
import process from "node:process";
// Named here and not in deno.json, so that no other task needs JSR.
// deno-lint-ignore no-import-prefix
import { build } from "jsr:@deno/dnt@^0.43.0";
import { assemble } from "./assemble.mjs";
import { commands, entries, manifests, ROOT, writeJson } from "./manifests.mjs";

const outDir = join(ROOT, "npm");
const work = join(ROOT, ".cache", "dnt");
for (const folder of [outDir, work]) {
  fs.rmSync(folder, { recursive: true, force: true });
}

const { devDependencies, ...manifest } = manifests()["package.json"];
// These serve an install from git, which has to build.
for (const field of ["scripts", "allowScripts", "scarfSettings"]) {
  delete manifest[field];
}
const { name, version, dependencies } = manifest;

await build({
  cwd: ROOT,
  outDir: work,
  entryPoints: [...entries, ...commands].map(({ name, source }) => ({
    name: `./${name}`,
    path: source,
  })),
  shims: {},
  test: false,
  scriptModule: false,
  declaration: "separate",
  declarationMap: false,
  skipSourceOutput: true,
  // The source keeps to what Node 18 has, and must not patch anyone's globals.
  polyfills: false,
  compilerOptions: {
    target: "ES2022",
    lib: ["ES2022", "DOM", "DOM.Iterable", "DOM.AsyncIterable"],
  },
  package: {
    name,
    version,
    dependencies,
    // dnt installs these, and its type check needs no more than the types.
    devDependencies: Object.fromEntries(
      Object.entries<string>(devDependencies)
        .filter(([name]) => name.startsWith("@types/")),
    ),
  },
});

const dist = join(outDir, "dist");
for (const folder of ["esm", "types"]) {
  fs.cpSync(join(work, folder), join(dist, folder), {
    recursive: true,
    // A nested manifest would hide the package's `sideEffects` from bundlers.
    filter: (path) => !path.endsWith("package.json"),
  });
}
await assemble(dist);
// npm checks a package's provenance against the repository that it names.
const { GITHUB_REPOSITORY } = process.env;
if (GITHUB_REPOSITORY) manifest.repository ??= `github:${GITHUB_REPOSITORY}`;
writeJson(join(outDir, "package.json"), manifest);
for (const file of fs.readdirSync(ROOT)) {
  if (/^(README\.md|CHANGELOG\.md|LICENSE)$/.test(file)) {
    fs.copyFileSync(join(ROOT, file), join(outDir, file));
  }
}
