// Lets Node 24 run our test files: `node --import ./this --test x_test.ts`.
// It gives them `Deno.test` and nothing else of Deno's, so a test that should
// run on both uses `node:` modules.

import { registerHooks } from "node:module";
import { test } from "node:test";
import { entries } from "../../scripts/manifests.mjs";

// Not enumerable, and without `version`, by which libraries detect Deno.
Object.defineProperty(globalThis, "Deno", {
  value: {
    test: (name, run) =>
      test(name, (t) => run({ name, step: (name, run) => t.test(name, run) })),
  },
});

// The package's own name means its source, as it does under Deno, not `dist/`.
const sources = new Map(entries.map(({ subpath, source }) => [
  subpath.replace(".", "@cognikit/core"),
  new URL(`../../${source}`, import.meta.url).href,
]));
registerHooks({
  resolve: (specifier, context, next) =>
    next(sources.get(specifier) ?? specifier, context),
});
