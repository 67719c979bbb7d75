// Pictures that a model makes, and that a tool shows it.
import assert from "node:assert/strict";
import {
  Agent,
  agentNode,
  Cogitator,
  inMemoryStore,
  runChat,
  Swarm,
  tool,
  toolNode,
  WorkflowBuilder,
  WorkflowExecutor,
} from "@cognikit/core";
import { createClient, createHandler } from "@cognikit/core/http";
import { faults } from "@cognikit/core/testing";
import { DONE, events, stop } from "../support/wire_server.ts";
import { call, FORMATS, setUp, simpleTool } from "./support.ts";

const picture = { type: "image", data: "UElD", mediaType: "image/png" };
const drawn = [{ type: "image", url: "data:image/png;base64,UElD" }];
const sentPicture = ({ body }) => JSON.stringify(body).includes("UElD");

/** An agent whose model answers with a picture and no words. */
function painter(bodies = []) {
  const images = [{ image_url: { url: drawn[0].url } }];
  const reply = events({ choices: [{ delta: { images } }] }) + stop() + DONE;
  const fetch = (_, { body }) => {
    bodies.push(JSON.parse(body));
    return new Response(reply);
  };
  const provider = { baseUrl: "http://127.0.0.1/v1", fetch };
  return new Agent({ name: "painter", model: { name: "brush", provider } });
}

Deno.test("a model's picture is on the answer and in the thread, and the next turn knows of it", async () => {
  const bodies = [];
  const cogitator = new Cogitator();
  const ask = (input) =>
    cogitator.run(painter(bodies), { input, threadId: "t" });
  assert.deepEqual((await ask("Draw")).media, drawn);
  const { messages } = await cogitator.threads.get("t");
  assert.deepEqual(messages[1].media, drawn);

  assert.deepEqual((await ask("Again")).media, drawn);
  assert.match(bodies[1].messages[1].content, /the image that I made/);
});

Deno.test("a model's picture reaches the clients of run, stream and chat", async () => {
  const handler = createHandler({
    cogitator: new Cogitator({ memory: inMemoryStore() }),
    agents: { painter: painter() },
  });
  const fetch = (url, init) => handler(new Request(url, init));
  const baseUrl = "http://127.0.0.1";
  const { agents } = createClient({ baseUrl, fetch });
  const input = "Draw";
  assert.deepEqual((await agents.run("painter", { input })).media, drawn);
  const seen = await Array.fromAsync(agents.stream("painter", { input }));
  assert.deepEqual(seen.at(-1).media, drawn);
  for (const stream of [true, false]) {
    const api = `${baseUrl}/agents/painter/chat`;
    const messages = [{ role: "user", content: input }];
    const reply = await runChat({ api, fetch, messages, stream }).done;
    assert.deepEqual(reply.media, drawn);
  }
});

Deno.test("a model's picture comes out of a node, a swarm and an agent as a tool", async () => {
  const cogitator = new Cogitator();
  const workflow = new WorkflowBuilder("art")
    .addNode("paint", agentNode(painter())).build();
  const { nodeResults } = await new WorkflowExecutor(cogitator)
    .execute(workflow, {});
  assert.deepEqual(nodeResults.get("paint").output, { text: "", media: drawn });

  const swarm = new Swarm(cogitator, {
    name: "studio",
    strategy: "round-robin",
    agents: [painter()],
  });
  assert.deepEqual((await swarm.run({ input: "Draw" })).media, drawn);

  const { run, model } = setUp([call("painter", { input: "Draw" }), "Nice"], {
    tools: [painter().asTool()],
  });
  await run("Get it drawn");
  assert.ok(sentPicture(model.requests[1]));
});

const camera = (execute = () => "Taken") =>
  simpleTool("camera", (_, { attach }) => (attach(picture), execute()));

for (const format of FORMATS) {
  Deno.test(`${format} is shown what tools attach, on later turns too`, async () => {
    const twice = { toolCalls: [{ name: "camera" }, { name: "camera" }] };
    const { run, model, stored } = setUp([twice, "A cat", "Still a cat"], {
      format,
      tools: [camera()],
    });
    assert.equal((await run("Look")).media, undefined);
    await run("Sure?");
    assert.deepEqual(model.refused, []);
    assert.deepEqual(model.requests.map(sentPicture), [false, true, true]);
    const { content, media } = (await stored())[2];
    assert.deepEqual([content, media], ["Taken", [picture]]);
  });
}

Deno.test("a model that refuses a tool's picture is asked again without it", async () => {
  const { run, model } = setUp([call("camera"), faults.status(400), "Blind"], {
    tools: [camera()],
  });
  assert.equal((await run("Look")).output, "Blind");
  assert.deepEqual(model.requests.map(sentPicture), [false, true, false]);
});

for (
  const [when, config] of [
    ["the tool fails", { tools: [camera(assert.fail)] }],
    ["a guard replaces the result", { hooks: { toolResult: () => "Hidden" } }],
    ["it is too large", { runtime: { limits: { maxAttachmentBytes: 2 } } }],
  ]
) {
  Deno.test(`an attachment is neither sent nor stored when ${when}`, async () => {
    const { run, model, stored } = setUp([call("camera"), "Done"], {
      tools: [camera()],
      ...config,
    });
    assert.equal((await run("Look")).output, "Done");
    assert.ok(!sentPicture(model.requests[1]));
    assert.ok(!sentPicture({ body: await stored() }));
  });
}

Deno.test("a tool's attachment comes out of its node", async () => {
  const camera = tool({
    name: "camera",
    description: "Takes a picture.",
    parameters: { type: "object" },
    execute: (_, { attach }) => (attach(picture), "Taken"),
  });
  let output;
  const workflow = new WorkflowBuilder("photo")
    .addNode("take", toolNode(camera))
    .addNode("keep", ({ input }) => void (output = input), { after: ["take"] })
    .build();
  await new WorkflowExecutor(new Cogitator()).execute(workflow);
  assert.deepEqual(output, { result: "Taken", media: [picture] });
});
