import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

Deno.test("thousands of runs that end in every way leave no timer, listener or memory behind", async () => {
  const script = fileURLToPath(new URL("soak.ts", import.meta.url));
  const { stdout } = await promisify(execFile)(
    Deno.execPath(),
    ["run", "-A", "--no-check", "--v8-flags=--expose-gc", script],
    { timeout: 300_000 },
  );
  const { endings, left, bytesPerConversation } = JSON.parse(stdout);
  for (
    const ending of [
      "completed",
      "paused",
      "RUN_ABORTED",
      "RUN_INTERRUPTED",
      "RUN_TIMEOUT",
      "THREAD_BUSY",
      "LLM_STREAM_TRUNCATED",
      "MEMORY_UNAVAILABLE",
    ]
  ) {
    assert.ok(endings[ending] > 50, stdout);
  }
  assert.deepEqual(left, { timers: 0, listeners: 0, deps: 0 });
  assert.ok(bytesPerConversation < 500, stdout);
});
