import assert from "node:assert/strict";
import { importPeer } from "./optional_peer.ts";

// A variable, so that no tool looks for the package ahead of time.
const ABSENT = "@cognikit/absent";

Deno.test("importPeer() gives an installed package", async () => {
  const { Pool } = await importPeer("pg", () => import("pg"));
  assert.equal(typeof Pool, "function");
});

Deno.test("importPeer() names a missing package and how to install it", async () => {
  await assert.rejects(importPeer(ABSENT, () => import(ABSENT)), {
    code: "UNIMPLEMENTED",
    message: /npm install @cognikit\/absent$/,
  });
});

Deno.test("importPeer() does not call a package missing when one that it needs is", async () => {
  await assert.rejects(importPeer("pg", () => import(ABSENT)), {
    code: "ERR_MODULE_NOT_FOUND",
  });
});
