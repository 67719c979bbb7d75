import assert from "node:assert/strict";
import { operations } from "../../../core/api/operations.ts";
import {
  assertRefused,
  callOf,
  contract,
  headerOf,
  spyTool,
} from "../harness.ts";

const HI = { input: "Hi", threadId: "t" };

/** Every request that names the thread `t`. */
const touches = (api, options) => [
  () => api.run(HI, options),
  () => api.stream(HI, options),
  () => api.resume({ threadId: "t" }, options),
  () => api.resumeStream({ threadId: "t" }, options),
  () => api.get("/threads/t", options),
  () =>
    api.post("/threads/t/messages", { role: "user", content: "Hi" }, options),
  () => api.post("/threads/t/cancel", {}, options),
  () => api.request("DELETE", "/threads/t", options),
];

contract(
  "a throw from auth is 401, or a masked 500 if its status says so",
  async (start) => {
    const api = await start({
      auth(request) {
        const status = Number(headerOf(request, "x-status")) || undefined;
        throw Object.assign(new Error("SECRET"), { status });
      },
    });
    const ask = (status) =>
      api.get("/agents", { headers: { "x-status": status } });
    assertRefused(await ask("none"), 401, "UNAUTHORIZED", /^Unauthorized$/);
    assertRefused(await ask("403"), 401, "UNAUTHORIZED", /^Unauthorized$/);
    assert.equal(api.logged.length, 0);
    assertRefused(
      await ask("503"),
      500,
      "INTERNAL_ERROR",
      /^Internal server error$/,
    );
    assert.equal(api.logged[0].error.cause.message, "SECRET");
  },
);

contract(
  "an auth that returns false or a numeric id lets nobody in",
  async (start) => {
    for (const found of [false, "ann", { userId: 7 }]) {
      const api = await start({ auth: () => found });
      assertRefused(await api.run(HI), 500, "CONFIGURATION_ERROR");
      assert.match(api.logged[0].error.message, /auth must return/);
    }
  },
);

contract(
  "anonymous callers may use the API by default, and no route under deny",
  async (start) => {
    for (
      const auth of [undefined, () => Promise.resolve(), () => ({ userId: "" })]
    ) {
      assert.equal((await (await start({ auth })).run(HI)).status, 200);
      const api = await start({ auth, anonymous: "deny" });
      for (const { method, path } of operations.filter(({ open }) => !open)) {
        const answer = await api.request(method, path.replace(/:\w+/g, "chat"));
        assertRefused(answer, 401, "UNAUTHORIZED");
      }
    }
  },
);

contract(
  "a thread is its maker's alone, and an ownerless one is the anonymous callers'",
  async (start) => {
    const byRun = (api, options) => api.run(HI, options);
    const byPost = (api, options) =>
      api.post("/threads/t/messages", { role: "user", content: "Hi" }, options);
    for (
      const [make, owner, other] of [
        [byRun, "ann", "bob"],
        [byPost, "ann", "bob"],
        [byRun, "ann", undefined],
        [byRun, undefined, "bob"],
      ]
    ) {
      const api = await start({ authorizeThread: () => true });
      await make(api, { user: owner });
      const before = await api.lines("t", { user: owner });
      const asked = api.model.requests.length;
      for (const touch of touches(api, { user: other })) {
        assertRefused(await touch(), 403, "THREAD_ACCESS_DENIED");
      }
      assert.equal(before[0], "user: Hi");
      assert.deepEqual(await api.lines("t", { user: owner }), before);
      assert.equal(api.model.requests.length, asked);
    }
  },
);

contract(
  "authorizeThread is asked about every request that names a thread",
  async (start) => {
    const auth = { userId: "ann", metadata: { tenant: "acme" } };
    for (const refusal of [false, Promise.resolve(false)]) {
      const asked = [];
      const api = await start({
        auth: () => Promise.resolve(auth),
        authorizeThread: (...args) => (asked.push(args), refusal),
      });
      for (const touch of touches(api)) {
        assertRefused(await touch(), 403, "THREAD_FORBIDDEN");
        assert.deepEqual(asked.splice(0), [[auth, "t"]]);
      }
      assert.equal(api.model.requests.length, 0);
    }
  },
);

contract(
  "deps are built once a run, from the request alone, and released",
  async (start) => {
    const pay = spyTool("pay", { requiresApproval: true });
    const built = [];
    const released = [];
    const api = await start({
      script: [callOf("pay"), "Paid", callOf("pay"), "Paid"],
      agent: { tools: [pay.tool] },
      deps(request) {
        built.push({ tenant: headerOf(request, "x-tenant") });
        return Promise.resolve(built.at(-1));
      },
      releaseDeps: (deps) => released.push(deps),
    });
    const options = { user: "ann", headers: { "x-tenant": "SECRET-TENANT" } };
    const forged = {
      deps: { tenant: "other" },
      userId: "bob",
      auth: { userId: "bob" },
      scope: 1,
    };
    const defaultDecision = { approved: true };
    await api.run({ ...HI, ...forged }, options);
    await api.resume({ threadId: "t", defaultDecision, ...forged }, options);
    await api.stream({ ...HI, threadId: "u" }, options);
    await api.resumeStream({ threadId: "u", defaultDecision }, options);
    await api.run({ input: "" }, options);
    await api.run(HI, { user: "bob" });

    assert.deepEqual(built, Array(4).fill({ tenant: "SECRET-TENANT" }));
    assert.deepEqual(released, built);
    const [{ context }, { context: streamed }] = pay.calls;
    assert.ok(context.deps === built[1] && streamed.deps === built[3]);
    assert.deepEqual([context.userId, context.scope], ["ann", undefined]);
    assert.doesNotMatch(JSON.stringify(api.model.requests), /SECRET-TENANT/);
  },
);
