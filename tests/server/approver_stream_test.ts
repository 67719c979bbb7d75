import assert from "node:assert/strict";
import { contract, gate, typesOf } from "./harness.ts";
import { shop } from "./shop.ts";

const ANN = { user: "ann" };
const HI = { input: "Hi" };

for (const resumableStreams of [false, true]) {
  contract(
    `an approver's stream has heartbeats and nothing of the run, with resumableStreams: ${resumableStreams}`,
    async (start) => {
      let done;
      const { exposed } = shop({
        approver: ({ auth }) => auth.userId === "boss",
        execute: () => done.opened,
      });
      const api = await start({
        ...exposed,
        resumableStreams,
        sseHeartbeatMs: 5,
      });
      await api.post("/agents/clerk/run", HI, ANN);
      await api.post("/workflows/returns/run", {}, ANN);
      await api.post("/swarms/desk/run", { input: "Hi" }, ANN);
      const { approvals } =
        (await api.get("/approvals", { user: "boss" })).body;
      assert.equal(approvals.length, 3);
      for (const { runId, threadId, toolCallId } of approvals) {
        done = gate();
        const path = runId ? `/runs/${runId}` : "/agents/clerk";
        const response = await fetch(`${api.url}${path}/resume/stream`, {
          method: "POST",
          headers: { "content-type": "application/json", "x-user": "boss" },
          body: JSON.stringify({
            threadId,
            decisions: { [toolCallId]: { approved: true } },
          }),
        });
        let text = "";
        for await (const bytes of response.body) {
          text += new TextDecoder().decode(bytes);
          if (text.includes(": keep-alive")) done.open("ok");
        }
        const events = text.match(/\{.*/g).map((data) => JSON.parse(data));
        assert.deepEqual(typesOf(events), ["start", "finish"]);
        assert.equal(events[1].status, "completed");
      }
    },
  );
}
