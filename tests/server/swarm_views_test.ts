import assert from "node:assert/strict";
import { Validator } from "@cfworker/json-schema";
import { createClient } from "../../core/http/mod.ts";
import { faults } from "../../core/testing/mod.ts";
import {
  createContextMiddleware,
  createSwarmRoutes,
} from "../../server/koa/mod.ts";
import { call, member, moves, payTool } from "../swarms/cast.ts";
import { contract, quietKoa, withServers } from "./harness.ts";
import { withSockets } from "./sockets.ts";

const GO = { input: "Go" };
const APPROVE = { defaultDecision: { approved: true } };

function desk(script = moves(() => call("pay", { to: "x" }), "Paid.")) {
  const agents = [member("clerk", script, { tools: [payTool()] })];
  const blackboard = { enabled: true, sections: { open: true } };
  return {
    desk: { name: "Desk", strategy: "round-robin", agents, blackboard },
  };
}

Deno.test("a swarm runs, pauses and resumes over the WebSocket", () =>
  withSockets({ context: { swarms: desk() } }, async ({ connect }) => {
    const client = await connect();
    const { status, runId, pauseId } = await client.run({
      type: "swarm",
      name: "desk",
    });
    assert.equal(status, "paused");
    const done = await client.ask("resume", { runId, pauseId, ...APPROVE });
    assert.equal(done.agentResults.clerk.output, "Paid.");
    assert.equal(
      (await client.run({ type: "swarm", name: "nope" })).code,
      "NOT_FOUND",
    );
  }));

Deno.test("a socket's swarm takes the limits of its route context", () =>
  withSockets(
    {
      context: {
        swarms: desk(() => faults.hang()),
        limits: { swarmTimeout: 10 },
      },
    },
    async ({ connect }) => {
      const refusal = await (await connect()).run({
        type: "swarm",
        name: "desk",
      });
      assert.equal(refusal.code, "RUN_TIMEOUT");
    },
  ));

Deno.test(
  "createSwarmRoutes alone serves swarms and their pauses, and nothing else",
  withServers(async (start) => {
    const api = await start({
      swarms: desk(),
      mount: (options) =>
        quietKoa().use(createContextMiddleware(options)).use(
          createSwarmRoutes().routes(),
        ).callback(),
    });
    const { runId } = (await api.post("/swarms/desk/run", GO)).body;
    assert.equal(
      (await api.post(`/runs/${runId}/resume`, APPROVE)).body.output,
      "Paid.",
    );
    assert.equal((await api.get("/agents")).status, 404);
  }),
);

contract(
  "the OpenAPI document shows each swarm's paths, its limit and what it answers",
  async (start) => {
    const api = await start({
      swarms: desk(),
      queue: { async add() {} },
      enableSwagger: true,
      limits: { swarmTimeout: 9_000 },
    });
    const { paths, components } = (await api.get("/openapi.json")).body;
    assert.deepEqual(
      Object.keys(paths).filter((path) => path.startsWith("/swarms")),
      [
        "/swarms",
        ...["run", "stream", "blackboard", "jobs"].map((end) =>
          `/swarms/desk/${end}`
        ),
      ],
    );
    const { requestBody, responses } = paths["/swarms/desk/run"].post;
    const schemaOf = ({ content }) => {
      const { schema } = content["application/json"];
      return components.schemas[schema.$ref?.split("/").at(-1)] ?? schema;
    };
    assert.equal(schemaOf(requestBody).properties.timeout.default, 9_000);
    const { body } = await api.post("/swarms/desk/run", GO);
    assert.deepEqual(
      new Validator(schemaOf(responses[200])).validate(body).errors,
      [],
    );
    assert.deepEqual(
      Object.keys(body).filter((key) =>
        !schemaOf(responses[200]).properties[key]
      ),
      [],
    );
  },
);

contract(
  "the typed client lists, runs, streams and resumes swarms",
  async (start) => {
    const client = createClient({
      baseUrl: (await start({ swarms: desk() })).url,
    });
    assert.deepEqual((await client.swarms.list()).swarms[0].agents, ["clerk"]);
    assert.deepEqual(
      await client.swarms.blackboard("desk", { threadId: "t" }),
      { sections: { open: true } },
    );
    assert.equal(
      (await client.runs.resume(await client.swarms.run("desk", GO), APPROVE))
        .output,
      "Paid.",
    );
    const finish = (await Array.fromAsync(client.swarms.stream("desk", GO))).at(
      -1,
    );
    const events = await Array.fromAsync(
      client.runs.streamResume(finish, APPROVE),
    );
    assert.equal(events.at(-2).event, "swarm_completed");
  },
);
