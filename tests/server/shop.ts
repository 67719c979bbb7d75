/**
 * One agent, workflow and swarm that each pause for the same tool, for tests
 * that go through every operation.
 * @module
 */

import { scriptedModel } from "../../core/testing/mod.ts";
import {
  Agent,
  agentNode,
  InMemoryCheckpointStore,
  WorkflowBuilder,
} from "../../mod.ts";
import { callOf, spyTool } from "./harness.ts";

export const APPROVE = { defaultDecision: { approved: true } };

/** `exposed` is for a server's options. The `flaky` workflow fails until `mend()`. */
export function shop(toolConfig = {}) {
  const refund = spyTool("refund", { requiresApproval: true, ...toolConfig });
  const model = scriptedModel(({ messages }) =>
    messages.at(-1).role === "tool" ? "Refunded" : callOf("refund")
  );
  const clerk = new Agent({ name: "clerk", model, tools: [refund.tool] });
  const ran = [];
  let broken = true;
  const returns = new WorkflowBuilder("returns").initialState({})
    .addNode("ask", agentNode(clerk)).build();
  const flaky = new WorkflowBuilder("flaky").initialState({})
    .addNode("charge", ({ state }) => {
      ran.push("charge");
      return { output: state.input };
    })
    .addNode("ship", () => {
      ran.push("ship");
      if (broken) throw new Error("MARKER");
    }, { after: ["charge"] })
    .build();
  const desk = {
    name: "desk",
    strategy: "round-robin",
    agents: [clerk],
    blackboard: { enabled: true, sections: { notes: [] } },
  };
  return {
    model,
    ran,
    refunds: refund.calls,
    mend: () => broken = false,
    exposed: {
      agents: { clerk },
      workflows: { returns, flaky },
      swarms: { desk },
      // No worker is behind it, so its jobs stay queued.
      queue: { add: () => Promise.resolve() },
      workflowCheckpoints: new InMemoryCheckpointStore(),
    },
  };
}

/** The last event of a stream. */
export async function finishOf(stream) {
  let last;
  for await (last of stream);
  return last;
}

/** Calls every method of `client`, whose user must be signed in, on a {@link shop}. */
export async function tour(client, { mend }) {
  const { agents, workflows, swarms, runs, threads } = client;
  const input = { input: "Hi" };
  const seen = {
    agents: await agents.list(),
    workflows: await workflows.list(),
    swarms: await swarms.list(),
    tools: await client.tools.list(),
    approvals: await client.approvals.list({ limit: 5 }),
    health: await client.health(),
    ready: await client.ready(),
    openapi: await client.openapi(),
    chat: await agents.chat("clerk", {
      messages: [{ role: "user", content: "Hi" }],
    }),
    agent: await agents.resume(
      "clerk",
      await agents.run("clerk", input),
      APPROVE,
    ),
    agentStream: await finishOf(agents.streamResume(
      "clerk",
      await finishOf(agents.stream("clerk", input)),
      APPROVE,
    )),
  };
  for (
    const [kind, name, api] of [["workflow", "returns", workflows], [
      "swarm",
      "desk",
      swarms,
    ]]
  ) {
    const body = kind === "swarm" ? input : undefined;
    seen[kind] = await runs.resume(await api.run(name, body), APPROVE);
    seen[`${kind}Stream`] = await finishOf(
      runs.streamResume(await finishOf(api.stream(name, body)), APPROVE),
    );
  }
  seen.blackboard = await swarms.blackboard("desk");

  await workflows.submit("returns");
  await swarms.submit("desk", input);
  const job = await agents.submit("clerk", input);
  seen.job = await client.jobs.get(job.id);
  seen.cancelledJob = await client.jobs.cancel(job.id);
  seen.jobStream = await finishOf(client.jobs.stream(job.id)).catch((e) => e);

  const saved = { options: { checkpoint: true } };
  const failed = await workflows.run("flaky", saved).catch((error) => error);
  const cut = await finishOf(workflows.stream("flaky", saved)).catch((e) => e);
  mend();
  seen.mended = await workflows.resume("flaky", failed.details);
  seen.mendedStream = await finishOf(
    workflows.streamResume("flaky", cut.details),
  );

  const id = "a/b c?d#é%";
  await threads.addMessage(id, { role: "user", content: "Note" });
  await agents.run("clerk", { ...input, threadId: id });
  seen.thread = await threads.get(id, { limit: 5 });
  seen.threads = await threads.list({ limit: 1 });
  seen.cancel = await threads.cancel(id);
  seen.deleted = await threads.delete(id);
  return seen;
}

/** Calls the methods that need `resumableStreams`. */
export async function tourStreams({ agents, streams }) {
  let streamId;
  for await (const event of agents.stream("clerk", { input: "Hi" })) {
    streamId ??= event.streamId;
  }
  return {
    attached: await finishOf(streams.attach(streamId)),
    cancel: await streams.cancel(streamId),
  };
}
