import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { node, PROJECT, requiring, write } from "../support/project.ts";
import { docFiles, importsOf, packageOf } from "../support/repository.ts";
import { pageSamples, runSamples } from "../support/samples.ts";

const isThere = (specifier) =>
  specifier.startsWith("node:") ||
  existsSync(join(PROJECT, "node_modules", packageOf(specifier)));

// All of the README's, and those of the manual that need nothing more installed.
const samples = docFiles().flatMap(pageSamples).filter(({ name, code }) =>
  name.startsWith("README") ||
  importsOf(code).every(isThere) && !code.includes("Deno.")
);
const modules = await Promise.all(
  samples.map(({ code }) => esbuild.transform(code, { loader: "ts" })),
);
await esbuild.stop();

for (const [how, adapt] of [["import", String], ["require", requiring]]) {
  let failures;
  for (const [index, { name }] of samples.entries()) {
    Deno.test(`the sample at ${name} runs on Node through ${how}`, () => {
      failures ??= runSamples(
        [node(20)],
        modules.map(({ code }, n) => write(`${how}/${n}.mjs`, adapt(code))),
      );
      if (failures[index]) assert.fail(failures[index]);
    });
  }
}
