import assert from "node:assert/strict";
import { faultyStore } from "../../../core/testing/mod.ts";
import { inMemoryStore } from "../../../mod.ts";
import { assertRefused, contract, held } from "../harness.ts";

contract("the runtime is the only option needed", async (start) => {
  const api = await start({ agents: undefined, auth: undefined });
  assert.deepEqual((await api.get("/agents")).body, { agents: [] });
  assert.deepEqual((await api.get("/tools")).body, { tools: [] });
});

contract(
  "an unknown or invalid option is refused at the start, by name",
  async (start) => {
    for (
      const [options, message] of [
        [{ cogitator: undefined }, /cogitator/],
        [{ authorise: () => {} }, /no option "authorise"/],
        [{ anonymous: "Deny" }, /anonymous must be/],
        [{ acceptContext: "plan" }, /acceptContext must be/],
        [{ threadMessageRoles: ["tool"] }, /threadMessageRoles must be/],
        [{ bodyLimit: "1mb" }, /bodyLimit must be/],
        [{ limits: { swarmTimeout: 0 } }, /swarmTimeout must be/],
        [
          { limits: { workflowMaxIterations: 1.5 } },
          /workflowMaxIterations must be/,
        ],
        [
          { limits: { workflowMaxConcurrency: -1 } },
          /workflowMaxConcurrency must be/,
        ],
        [{ sseHeartbeatMs: -1 }, RangeError],
      ]
    ) await assert.rejects(start(options), message);
  },
);

contract(
  "OPTIONS lists a path's methods, and HEAD answers like GET",
  async (start) => {
    const api = await start({ anonymous: "deny" });
    for (
      const [path, allow] of [
        ["/agents/chat/run", "POST, OPTIONS"],
        ["/threads/t", "GET, HEAD, DELETE, OPTIONS"],
      ]
    ) {
      const { status, headers } = await api.request("OPTIONS", path);
      assert.deepEqual([status, headers.get("allow")], [204, allow]);
    }
    const { status, text } = await api.request("HEAD", "/health");
    assert.deepEqual([status, text], [200, ""]);
  },
);

contract(
  "an unknown path, method or name is 404, and 401 to a denied caller",
  async (start) => {
    const api = await start({ anonymous: "deny" });
    for (
      const [method, path] of [
        ["GET", "/"],
        ["GET", "/nothing/here"],
        ["OPTIONS", "/nothing"],
        ["GET", "/agents/chat/run"],
        ["PUT", "/threads/t"],
        ["POST", "/agents/helper/run"],
        ["POST", "/agents/constructor/run"],
        ["POST", "/agents/%E0%A4%A/run"],
      ]
    ) {
      assertRefused(await api.request(method, path), 401, "UNAUTHORIZED");
      assertRefused(
        await api.request(method, path, { user: "ann" }),
        404,
        "NOT_FOUND",
      );
    }
  },
);

contract(
  "the probes and the docs are open, whatever auth does",
  async (start) => {
    const api = await start({
      anonymous: "deny",
      enableSwagger: true,
      auth: () => Promise.reject(new Error("No token")),
    });
    const { body } = await api.get("/health");
    assert.deepEqual(Object.keys(body), ["status", "uptime", "timestamp"]);
    assert.equal(body.status, "ok");
    assert.deepEqual((await api.get("/ready")).body, {
      status: "ok",
      checks: { runtime: { status: "ok" }, memory: { status: "ok" } },
    });
    assert.equal((await api.get("/openapi.json")).status, 200);
    assert.equal((await api.get("/docs")).status, 200);
    assertRefused(await api.get("/nothing"), 401, "UNAUTHORIZED");
  },
);

contract("the server is not ready while its store is down", async (start) => {
  let down = true;
  const memory = faultyStore(
    inMemoryStore(),
    () => down && { fail: "before", error: new Error("SECRET-DSN") },
  );
  const api = await start({ runtime: { memory } });
  const { status, body, text } = await api.get("/ready");
  assert.deepEqual([status, body.status, body.checks.memory.status], [
    503,
    "error",
    "error",
  ]);
  assert.doesNotMatch(text, /SECRET/);
  assertRefused(
    await api.run({ input: "Hi" }),
    503,
    "MEMORY_UNAVAILABLE",
    /^The store is unavailable$/,
  );
  assert.equal((await api.get("/health")).status, 200);
  down = false;
  assert.equal((await api.get("/ready")).status, 200);
});

contract(
  "a draining server finishes its runs, refuses new ones and is not ready",
  async (start) => {
    const slow = held();
    const api = await start({ script: [slow.reply] });
    const running = api.run({ input: "Hi" });
    await slow.asked;
    const closed = api.cogitator.close({ timeout: 60_000 });
    const ready = await api.get("/ready");
    assert.deepEqual([ready.status, ready.body.checks.runtime.status], [
      503,
      "error",
    ]);
    const refused = await api.stream({ input: "Hi" });
    assertRefused(refused, 503, "UNAVAILABLE");
    assert.equal(refused.headers.get("retry-after"), "1");
    slow.release();
    assert.equal((await running).body.output, "Half done");
    await closed;
  },
);
