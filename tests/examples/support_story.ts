import assert from "node:assert/strict";
import { once } from "node:events";
import { createClient } from "@cognikit/core/http";
import { faults, scriptedModel } from "@cognikit/core/testing";
import { supportApp } from "../../examples/support/app.ts";
import { accounts, makeShops } from "../../examples/support/tenants.ts";
import { serveModel } from "../../server/cli/serve_model.ts";

/** Drives the support example from a refund request to its bill, across a restart. */
export async function supportStory(openStore, format) {
  const model = scriptedModel([
    { toolCalls: [{ name: "find_order", arguments: { order: "A-1" } }] },
    faults.status(503, { retryAfterMs: 1 }),
    {
      reasoning: "It broke.",
      toolCalls: [{ name: "refund", arguments: { order: "A-1", dollars: 39 } }],
    },
    "A supervisor has yet to decide.",
    "Welcome to South Books.",
    "Your $39 is on its way.",
  ]);
  const provider = await serveModel(model);
  const paid = [], notices = [], bill = new Map();
  const start = async () => {
    const { app, cogitator } = supportApp({
      store: openStore(),
      model: {
        name: "scripted",
        provider: { baseUrl: provider.baseUrl, format },
      },
      shops: makeShops({ north: "key-of-north", south: "key-of-south" }),
      accounts,
      pay: (refund) => Promise.resolve(void paid.push(refund)),
      notify: (tenant) => notices.push(tenant),
      bill: (record) =>
        bill.has(record.callId) || bill.set(record.callId, record),
    });
    const server = app.listen(0, "127.0.0.1");
    await once(server, "listening");
    const baseUrl = `http://127.0.0.1:${server.address().port}`;
    return {
      as: (token) =>
        createClient({
          baseUrl,
          headers: { authorization: `Bearer ${token}` },
        }),
      async stop() {
        await cogitator.close();
        server.closeAllConnections();
        await new Promise((closed) => server.close(closed));
      },
    };
  };

  let server = await start();
  try {
    const customer = server.as("north-customer");
    const paused = await customer.agents.run("support", {
      input: "My teapot broke. Order A-1.",
    });
    const { threadId, pendingApprovals: [{ toolCallId }] } = paused;
    assert.deepEqual(notices, ["north"]);
    await assert.rejects(
      customer.agents.resume("support", paused, {
        decisions: { [toolCallId]: { approved: true } },
      }),
      { status: 403, code: "APPROVAL_FORBIDDEN" },
    );
    assert.deepEqual(await customer.approvals.list(), { approvals: [] });
    const news = await customer.agents.run("support", {
      threadId,
      input: "Any news?",
    });
    assert.equal(news.status, "completed");
    assert.match(JSON.stringify(model.requests.at(-1).messages), /Pending/);

    await server.stop();
    server = await start();

    const [north, south] = ["north", "south"].map((tenant) =>
      server.as(`${tenant}-supervisor`)
    );
    await server.as("south-customer").agents.run("support", { input: "Hello" });
    const { approvals } = await north.approvals.list();
    assert.deepEqual(approvals, [{
      agent: "support",
      threadId,
      pauseId: paused.pauseId,
      toolCallId,
      toolName: "refund",
      arguments: { order: "A-1", dollars: 39 },
    }]);
    assert.deepEqual(await south.approvals.list(), { approvals: [] });
    await assert.rejects(
      south.approvals.decide(approvals[0], { approved: true }),
      { status: 403 },
    );
    await assert.rejects(north.threads.get(threadId), {
      code: "THREAD_ACCESS_DENIED",
    });
    assert.deepEqual(paid, []);

    const clicks = await Promise.allSettled(
      [1, 2].map(() =>
        north.approvals.decide(approvals[0], { approved: true })
      ),
    );
    assert.deepEqual(clicks.flatMap((click) => click.value ?? []), [{
      status: "completed",
    }]);
    assert.deepEqual(clicks.flatMap((click) => click.reason?.code ?? []), [
      "RUN_NOT_PAUSED",
    ]);
    assert.deepEqual(paid.map(({ key: _, ...refund }) => refund), [
      {
        shop: "North Teas",
        order: "A-1",
        dollars: 39,
        approvedBy: "north-supervisor",
      },
    ]);
    assert.deepEqual(await north.approvals.list(), { approvals: [] });
    const { messages } = await server.as("north-customer").threads.get(
      threadId,
    );
    assert.equal(messages.at(-1).content, "Your $39 is on its way.");
    assert.equal(messages.at(-2).decision.decidedBy, "north-supervisor");

    assert.deepEqual(model.refused, []);
    for (const { system, headers } of model.requests) {
      assert.match(
        JSON.stringify(headers),
        system.includes("North") ? /key-of-north/ : /key-of-south/,
      );
    }
    const records = [...bill.values()];
    assert.equal(records.length, model.requests.length);
    assert.equal(
      records.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0),
      model.usage.totalTokens,
    );
    assert.deepEqual(
      records.filter(({ usage }) => usage === null).map(({ outcome }) =>
        outcome
      ),
      ["failed"],
    );
    assert.deepEqual([records.at(-1).userId, records.at(-1).scope], [
      "north-customer",
      { tenant: "north" },
    ]);
  } finally {
    await server.stop();
    await provider.close();
  }
}
