import assert from "node:assert/strict";
import { mock } from "node:test";

Deno.test("the workflow example fails, pauses and completes, doing each thing once", async () => {
  const log = mock.method(console, "log", () => {});
  await import("../../examples/workflow/main.ts").finally(() =>
    log.mock.restore()
  );
  assert.deepEqual(log.mock.calls.map((call) => call.arguments[0]), [
    "Charged the card",
    "Reserved the kettle",
    "Failed at reserve: Warehouse down",
    "Reserved the teapot",
    "Paused for send_email",
    "Sent: Your kettle and teapot are on their way.",
    "The order is completed",
  ]);
});
