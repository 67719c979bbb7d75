import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  CheckpointStore,
  Cogitator,
  InMemoryCheckpointStore,
  WorkflowExecutor,
} from "../../mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";
import { testCheckpoints } from "../support/checkpoint_suite.ts";

testCheckpoints(
  "memory",
  () => ({ checkpoints: new InMemoryCheckpointStore() }),
);

testCheckpoints("SQLite", () => {
  const folder = mkdtempSync(join(tmpdir(), "checkpoints-"));
  const store = sqliteStore({ path: join(folder, "data.db") });
  return {
    checkpoints: new CheckpointStore(store),
    close: () => store.close().then(() => rmSync(folder, { recursive: true })),
  };
});

Deno.test("a store that cannot lease is refused, with the fix", () => {
  assert.throws(
    () => new WorkflowExecutor(new Cogitator(), { save() {}, load() {} }),
    {
      code: "CONFIGURATION_ERROR",
      message: /sqliteStore/,
    },
  );
});
