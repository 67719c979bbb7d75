/**
 * Builds `dist/` with Node alone. npm runs it as `prepare`: before `npm pack`,
 * and on an install from git.
 * @module
 */

import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { assemble } from "./assemble.mjs";
import { commands, entries, ROOT, writeJson } from "./manifests.mjs";

const dist = join(ROOT, "dist");
rmSync(dist, { recursive: true, force: true });
mkdirSync(dist);

const project = join(dist, "tsconfig.json");
writeJson(project, {
  extends: "../tsconfig.source.json",
  files: [...entries, ...commands].map(({ source }) => join(ROOT, source)),
  include: [],
  compilerOptions: {
    // An install must not fail because a newer @types package is stricter.
    noCheck: true,
    noEmit: false,
    declaration: true,
    rootDir: "..",
    outDir: "esm",
    declarationDir: "types",
  },
});
const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
execFileSync(process.execPath, [tsc, "-p", project], { stdio: "inherit" });
rmSync(project);

await assemble(dist);
