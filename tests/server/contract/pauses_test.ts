import assert from "node:assert/strict";
import { inMemoryStore } from "../../../mod.ts";
import {
  assertRefused,
  callOf,
  contract,
  headerOf,
  spyTool,
  textOf,
  typesOf,
} from "../harness.ts";

const HI = { input: "Refund me", threadId: "t" };
const YES = { approved: true };
const approve = (id = "call_pay") => ({
  threadId: "t",
  decisions: { [id]: YES },
});
const idsOf = ({ pendingApprovals }) =>
  pendingApprovals.map((call) => call.toolCallId);

/** Starts a server whose model asks for a payment that needs approval. */
async function paying(start, options = {}, config = {}) {
  const pay = spyTool("pay", { requiresApproval: true, ...config });
  const script = [
    { text: "One moment.", ...callOf("pay", { amount: 5 }) },
    "Paid.",
  ];
  const api = await start({ script, agent: { tools: [pay.tool] }, ...options });
  return { api, pay };
}

contract(
  "a call that needs approval holds its whole turn until it is decided",
  async (start) => {
    const look = spyTool("look");
    const pay = spyTool("pay", {
      requiresApproval: ({ amount }) => amount > 1,
      sideEffects: ["external"],
    });
    const toolCalls = [
      { id: "a", name: "look" },
      ...[1, 2, 3, 4].map((amount) => ({
        id: `p${amount}`,
        name: "pay",
        arguments: { amount },
      })),
    ];
    const api = await start({
      script: [{ toolCalls }, "Done"],
      agent: { tools: [look.tool, pay.tool] },
    });
    const { body } = await api.run(HI);
    assert.deepEqual(Object.keys(body).sort(), [
      "output",
      "pauseId",
      "pendingApprovals",
      "status",
      "threadId",
      "toolCalls",
      "traceId",
      "usage",
    ]);
    assert.deepEqual([body.status, idsOf(body)], ["paused", [
      "p2",
      "p3",
      "p4",
    ]]);
    assert.deepEqual(body.pendingApprovals[0], {
      toolCallId: "p2",
      toolName: "pay",
      arguments: { amount: 2 },
      description: "The pay tool",
      sideEffects: ["external"],
    });

    const partly = (await api.resume(approve("p2"))).body;
    assert.deepEqual([partly.status, idsOf(partly)], ["paused", ["p3", "p4"]]);
    assert.equal(look.calls.length + pay.calls.length, 0);

    const done = (await api.resume({
      threadId: "t",
      decisions: { p3: { approved: true, updatedArguments: { amount: 30 } } },
      defaultDecision: { approved: false, reason: "Too much" },
    })).body;
    assert.deepEqual(Object.keys(done), [
      "output",
      "threadId",
      "usage",
      "toolCalls",
      "traceId",
      "status",
    ]);
    assert.deepEqual([done.status, done.output], ["completed", "Done"]);
    assert.deepEqual(pay.calls.map(({ args }) => args.amount), [1, 2, 30]);
    assert.match(JSON.stringify(api.model.requests[1].messages), /Too much/);
  },
);

contract(
  "a stream announces its pause just before finish, and a resume streams the rest",
  async (start) => {
    const { api } = await paying(start);
    const [required, finish] = (await api.stream(HI)).events.slice(-3);
    const { pauseId, pendingApprovals: approvals } = finish;
    assert.deepEqual(required, {
      type: "approval-required",
      threadId: "t",
      approvals,
      pauseId,
    });
    assert.deepEqual([finish.status, idsOf(finish)], ["paused", ["call_pay"]]);

    const again = (await api.resumeStream({ threadId: "t" })).events;
    assert.deepEqual([textOf(again), again.at(-3)], ["", required]);

    const { events } = await api.resumeStream({ ...approve(), pauseId });
    assert.deepEqual(
      [
        events[0].threadId,
        events.at(-2).threadId,
        events.at(-2).status,
        textOf(events),
      ],
      ["t", "t", "completed", "Paid."],
    );
    assert.ok(typesOf(events).includes("tool-result"));
  },
);

contract("a remembered approval is not asked for again", async (start) => {
  for (const remember of [true, { rule: "pay", layer: "session" }]) {
    const script = [callOf("pay"), "Paid", callOf("pay", {}, "again"), "Paid"];
    const { api, pay } = await paying(start, { script });
    await api.run(HI);
    await api.resume({
      threadId: "t",
      decisions: { call_pay: { ...YES, remember } },
    });
    assert.deepEqual([(await api.run(HI)).body.status, pay.calls.length], [
      "completed",
      2,
    ]);
  }
});

contract(
  "a malformed or misplaced resume is refused as JSON, and leaves the pause",
  async (start) => {
    const { api, pay } = await paying(start);
    await api.run(HI, { user: "ann" });
    for (const resume of [api.resume, api.resumeStream]) {
      for (
        const [fields, message] of [
          [{ threadId: undefined }, /^threadId is required/],
          [{ decisions: [] }, /^decisions must/],
          [
            { decisions: { call_pay: {} } },
            /^decisions\.call_pay\.approved is required/,
          ],
          [
            { defaultDecision: { approved: "yes" } },
            /^defaultDecision\.approved must/,
          ],
          [
            { defaultDecision: { ...YES, reason: 1 } },
            /^defaultDecision\.reason must/,
          ],
          [
            { defaultDecision: { ...YES, remember: "yes" } },
            /^defaultDecision\.remember must/,
          ],
          [
            { defaultDecision: { ...YES, updatedArguments: [] } },
            /updatedArguments must/,
          ],
          [{ responses: "yes" }, /^responses must/],
        ]
      ) {
        const answer = await resume({ threadId: "t", ...fields }, {
          user: "ann",
        });
        assertRefused(answer, 400, "INVALID_INPUT", message);
      }
      assertRefused(
        await resume(approve(), { user: "bob" }),
        403,
        "THREAD_ACCESS_DENIED",
      );
    }
    assertRefused(
      await api.post("/agents/nobody/resume/stream", approve()),
      404,
      "NOT_FOUND",
    );
    assert.equal(pay.calls.length, 0);
    assert.equal(
      (await api.resume(approve(), { user: "ann" })).body.output,
      "Paid.",
    );
  },
);

contract(
  "a thread with no pause gives RUN_NOT_PAUSED, as 409 or as an error event",
  async (start) => {
    const api = await start();
    await api.run(HI);
    for (const threadId of ["t", "unknown"]) {
      assertRefused(await api.resume({ threadId }), 409, "RUN_NOT_PAUSED");
      const { events } = await api.resumeStream({ threadId });
      assert.deepEqual([typesOf(events), events[1].code], [
        ["start", "error"],
        "RUN_NOT_PAUSED",
      ]);
    }
  },
);

contract(
  "an approval sent twice, to two replicas, runs its tool once",
  async (start) => {
    const runtime = { memory: inMemoryStore() };
    const { api, pay } = await paying(start, { runtime });
    const replica = await start({ runtime, agent: { tools: [pay.tool] } });
    await api.run(HI);
    const answers = await Promise.all(
      [api, replica, api].map((to) => to.resume(approve())),
    );
    assert.deepEqual(answers.map(({ status }) => status).sort(), [
      200,
      409,
      409,
    ]);
    assert.equal(pay.calls.length, 1);
  },
);

contract(
  "a stale approval settles neither a finished run nor a later pause",
  async (start) => {
    const { api, pay } = await paying(start, {
      script: [callOf("pay"), "No", callOf("pay")],
    });
    const { pauseId } = (await api.run(HI)).body;
    await api.resume({ threadId: "t", defaultDecision: { approved: false } });
    assertRefused(await api.resume(approve()), 409, "RUN_NOT_PAUSED");
    assert.equal((await api.run(HI)).body.status, "paused");
    assertRefused(await api.resume(approve()), 409, "RUN_NOT_PAUSED");
    const blanket = { threadId: "t", defaultDecision: YES };
    assertRefused(
      await api.resume({ ...blanket, pauseId }),
      409,
      "RUN_NOT_PAUSED",
    );
    assertRefused(await api.resume(blanket), 400, "INVALID_INPUT", /pauseId/);
    assert.equal(pay.calls.length, 0);
  },
);

contract(
  "another server shows a pause again, and takes its approval",
  async (start) => {
    const runtime = { memory: inMemoryStore() };
    const { api, pay } = await paying(start, { runtime });
    const { pauseId, pendingApprovals } = (await api.run(HI)).body;
    const next = await start({ runtime, agent: { tools: [pay.tool] } });
    assert.deepEqual(await next.lines("t"), [
      "user: Refund me",
      "assistant: One moment.",
    ]);
    for (
      const { body } of [
        await next.get("/threads/t"),
        await next.resume({ threadId: "t" }),
      ]
    ) {
      assert.deepEqual([body.pauseId, body.pendingApprovals], [
        pauseId,
        pendingApprovals,
      ]);
    }
    assert.equal(pay.calls.length + next.model.requests.length, 0);
    assert.equal((await next.resume(approve())).body.status, "completed");
    assert.equal(pay.calls.length, 1);
  },
);

contract(
  "an approver sees the call and its status, and the run goes on as its owner",
  async (start) => {
    for (const route of ["resume", "resumeStream"]) {
      const { api, pay } = await paying(start, {
        scope: (request) => Promise.resolve(headerOf(request, "x-tenant")),
        deps: () => "the caller's",
        runtime: { deps: ({ userId, scope }) => `${userId} of ${scope}` },
      }, { approver: ({ auth, scope }) => auth.userId === `boss-${scope}` });
      const [ann, boss, rival] = ["ann", "boss-acme", "boss-other"].map((
        user,
      ) => ({ user }));
      const { pauseId } =
        (await api.run(HI, { ...ann, headers: { "x-tenant": "acme" } })).body;

      assertRefused(await api.get("/approvals"), 401, "UNAUTHORIZED");
      assertRefused(
        await api.resume(approve(), ann),
        403,
        "APPROVAL_FORBIDDEN",
      );
      assertRefused(
        await api[route](approve(), rival),
        403,
        "THREAD_ACCESS_DENIED",
      );
      assert.deepEqual((await api.get("/approvals", rival)).body, {
        approvals: [],
      });
      assert.deepEqual(
        (await api.get("/approvals?limit=5", boss)).body.approvals,
        [{
          agent: "chat",
          threadId: "t",
          pauseId,
          toolCallId: "call_pay",
          toolName: "pay",
          arguments: { amount: 5 },
        }],
      );

      const { body, events } = await api[route](
        { ...approve(), pauseId },
        boss,
      );
      if (body) assert.deepEqual(body, { status: "completed" });
      else {
        const [{ messageId }] = events;
        assert.deepEqual(events, [
          { type: "start", messageId },
          { type: "finish", messageId, status: "completed" },
          { type: "[DONE]" },
        ]);
      }
      assert.deepEqual(pay.calls.map(({ context }) => context.deps), [
        "ann of acme",
      ]);
      assert.equal((await api.lines("t", ann)).at(-1), "assistant: Paid.");
      assertRefused(
        await api.get("/threads/t", boss),
        403,
        "THREAD_ACCESS_DENIED",
      );
    }
  },
);

function asking(start, question) {
  const { tool } = spyTool("ask", {
    execute: (_, { interrupt }) =>
      interrupt({ reason: "missing", message: "How many?", ...question }),
  });
  return start({ script: [callOf("ask"), "Thanks"], agent: { tools: [tool] } });
}

const answer = (value) => ({
  threadId: "t",
  responses: { "call_ask#0": value },
});

contract(
  "a question pauses the run until an answer fits its schema",
  async (start) => {
    const question = {
      responseSchema: { type: "number" },
      details: { unit: "kg" },
    };
    const api = await asking(start, question);
    const { status, interrupts, pauseId } = (await api.run(HI)).body;
    assert.deepEqual([status, interrupts], ["paused", [{
      id: "call_ask#0",
      kind: "input",
      reason: "missing",
      message: "How many?",
      toolCallId: "call_ask",
      toolName: "ask",
      ...question,
    }]]);
    const { events } = await api.resumeStream({ threadId: "t" });
    assert.deepEqual(events.at(-3), {
      type: "interrupt-required",
      threadId: "t",
      interrupts,
      pauseId,
    });
    assert.ok(!typesOf(events).includes("approval-required"));

    assertRefused(
      await api.resume(answer("many")),
      400,
      "INTERRUPT_ANSWER_INVALID",
    );
    assert.equal(
      (await api.resumeStream(answer("many"))).events.at(-1).code,
      "INTERRUPT_ANSWER_INVALID",
    );
    assert.equal((await api.resume(answer(42))).body.output, "Thanks");
    assert.equal(
      api.model.requests[1].messages.at(-1).toolResults[0].result,
      "42",
    );
  },
);

contract(
  "a question keeps its kind, and takes no answer once it has expired",
  async (start) => {
    for (const kind of ["plan", "budget"]) {
      const api = await asking(start, { kind, expiresAt: new Date(1_000) });
      const [asked] = (await api.run(HI)).body.interrupts;
      assert.deepEqual([asked.kind, asked.expiresAt], [
        kind,
        "1970-01-01T00:00:01.000Z",
      ]);
      assertRefused(await api.resume(answer(1)), 410, "INTERRUPT_EXPIRED");
      assert.equal(
        (await api.resumeStream(answer(1))).events.at(-1).code,
        "INTERRUPT_EXPIRED",
      );
    }
  },
);
