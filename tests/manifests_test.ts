import assert from "node:assert/strict";
import { entries, manifests, readJson } from "../scripts/manifests.mjs";

for (const [file, wanted] of Object.entries(manifests())) {
  Deno.test(`${file} agrees with deno.json (if not, run: deno task sync)`, () => {
    assert.deepEqual(readJson(file), wanted);
  });
}

Deno.test("deno.json exports web-standard entry points, and lists those under server/ as imports", () => {
  const { exports } = readJson("deno.json");
  for (const { subpath, source } of entries) {
    assert.equal(subpath in exports, !source.startsWith("./server/"), subpath);
  }
});

Deno.test("every peer dependency is optional", () => {
  const { peerDependencies, peerDependenciesMeta } = readJson("package.json");
  for (const name of Object.keys(peerDependencies)) {
    assert.deepEqual(peerDependenciesMeta[name], { optional: true }, name);
  }
});

// An install from git fetches Swagger UI, which depends on Scarf.
Deno.test("install-time analytics are off, on an npm that ignores allowScripts too", () => {
  const { allowScripts, scarfSettings } = readJson("package.json");
  assert.equal(allowScripts["@scarf/scarf"], false);
  assert.equal(scarfSettings.enabled, false);
});
