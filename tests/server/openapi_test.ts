import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import Router from "@koa/router";
import { Validator } from "@cfworker/json-schema";
import { Validator as DocumentValidator } from "@seriousme/openapi-schema-validator";
import { z } from "zod";
import { toDialect } from "../../core/api/openapi_schema.ts";
import { createClient, createHandler } from "../../core/http/mod.ts";
import { faults } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore, WorkflowBuilder } from "../../mod.ts";
import {
  cogitatorApp,
  createContextMiddleware,
  createSwaggerRoutes,
} from "../../server/koa/mod.ts";
import { swaggerAssets } from "../../server/koa/swagger_assets.ts";
import { assertRefused, contract, quietKoa, withServers } from "./harness.ts";
import { shop, tour, tourStreams } from "./shop.ts";

const documentOf = async (api) => (await api.get("/openapi.json")).body;

function schemaOf(document, { schema }) {
  const inline = (_, value) =>
    value?.$ref
      ? document.components.schemas[value.$ref.split("/").at(-1)]
      : value;
  return JSON.parse(JSON.stringify(schema, inline));
}

/** Checks `value` against a schema, in which a field that is not listed is a fault too. */
function assertFits(value, schema, where) {
  const closed = JSON.parse(
    JSON.stringify(schema),
    (_, part) =>
      part?.type === "object" && part.properties
        ? { additionalProperties: false, ...part }
        : part,
  );
  const { errors } = new Validator(closed, "4", false).validate(value);
  assert.deepEqual(
    errors.map((e) => `${e.instanceLocation}: ${e.error}`),
    [],
    where,
  );
}

contract(
  "the docs are served only with enableSwagger, and then to anyone",
  async (start) => {
    const off = await start();
    const on = await start({
      enableSwagger: true,
      anonymous: "deny",
      auth: () => assert.fail("auth was asked."),
    });
    for (const [path, type] of [["/openapi.json", /json/], ["/docs", /html/]]) {
      assertRefused(await off.get(path), 404, "NOT_FOUND");
      const { status, headers } = await on.get(path);
      assert.equal(status, 200);
      assert.match(headers.get("content-type"), type);
    }
  },
);

contract(
  "the document passes a standard validator, whatever things are named",
  async (start) => {
    const { exposed } = shop();
    const odd = new Agent({
      name: "odd",
      model: "openai/m",
      instructions: "MARKER",
    });
    const names = ["a b/{c}$&", "__proto__", "é"];
    for (
      const options of [
        { agents: {}, auth: undefined },
        { ...exposed, acceptContext: ["page"], limits: { swarmTimeout: 5 } },
        { agents: Object.fromEntries(names.map((name) => [name, odd])) },
      ]
    ) {
      const document = await documentOf(
        await start({ ...options, enableSwagger: true }),
      );
      const validator = new DocumentValidator();
      assert.deepEqual(await validator.validate(document), { valid: true });
      validator.resolveRefs();
      assert.doesNotMatch(JSON.stringify(document), /MARKER/);

      const ids = [];
      for (const [path, methods] of Object.entries(document.paths)) {
        for (const { operationId, parameters } of Object.values(methods)) {
          ids.push(operationId);
          assert.deepEqual(
            parameters.filter((p) => p.in === "path").map(({ name }) =>
              `{${name}}`
            ),
            path.match(/\{.*?\}/g) ?? [],
          );
        }
      }
      assert.equal(new Set(ids).size, ids.length);
      for (const name of Object.keys(options.agents)) {
        assert.ok(
          document.paths[`/agents/${encodeURIComponent(name)}/run`].post,
        );
      }
    }
  },
);

contract(
  "real requests and answers, errors included, conform to the document",
  async (start) => {
    const products = shop();
    const store = inMemoryStore();
    const { exposed } = products;
    const chat = new Agent({ name: "chat", model: "openai/m" });
    const api = await start({
      ...exposed,
      agents: { ...exposed.agents, chat },
      script: ["Seen", faults.status(429, { retryAfterMs: 1_000 })],
      runtime: { memory: store },
      resumableStreams: true,
      enableSwagger: true,
    });
    const document = await documentOf(api);
    const unseen = new Set(
      Object.values(document.paths).flatMap(Object.values)
        .map(({ operationId }) => operationId.split("_")[0]),
    );
    const statuses = new Set();
    const faultsFound = [];

    async function check(url, { method, body }, response) {
      const { pathname } = new URL(url);
      if (pathname === "/openapi.json") return;
      const template = Object.keys(document.paths).find((path) =>
        new RegExp(`^${path.replace(/\{\w+\}/g, "[^/]+")}$`).test(pathname)
      );
      const { operationId, requestBody, responses } =
        document.paths[template][method.toLowerCase()];
      const where = `${operationId} ${response.status}`;
      const { content } = response.ok
        ? responses[response.status]
        : responses.default;
      const type = response.headers.get("content-type")?.split(";")[0];
      const text = await response.text();
      statuses.add(response.status);
      if (response.ok) unseen.delete(operationId.split("_")[0]);
      if (response.ok && requestBody) {
        assertFits(
          JSON.parse(body),
          schemaOf(document, requestBody.content["application/json"]),
          where,
        );
      }
      if (!content) return assert.equal(text, "", where);
      if (type !== "application/json") return assert.ok(content[type], where);
      assertFits(JSON.parse(text), schemaOf(document, content[type]), where);
    }

    const clientOf = (user) =>
      createClient({
        baseUrl: api.url,
        headers: { "x-user": user },
        retry: false,
        async fetch(url, init) {
          const response = await fetch(url, init);
          await check(url, init, response.clone()).catch((e) =>
            faultsFound.push(e.message)
          );
          return response;
        },
      });
    const ann = clientOf("ann");
    await tour(ann, products);
    await tourStreams(ann);
    const picture = { type: "image", data: "aGk=", mediaType: "image/png" };
    const { threadId } = await ann.agents.run("chat", { input: [picture] });
    await ann.threads.get(threadId);
    for (const { id } of (await ann.threads.list()).threads) {
      await ann.threads
        .get(id);
    }
    for (
      const refused of [
        () => ann.agents.run("chat", { input: " " }),
        () => clientOf().threads.list(),
        () => clientOf("bob").threads.get(threadId),
        () => ann.runs.resume({ runId: "none" }),
        () => ann.agents.resume("chat", { threadId }),
        () => ann.agents.run("chat", { input: "x".repeat(2 ** 20) }),
        () => ann.agents.run("chat", { input: "Hi" }),
      ]
    ) await assert.rejects(refused);
    await api.cogitator.close();
    await ann.ready();

    assert.deepEqual([...new Set(faultsFound)], []);
    assert.deepEqual([...unseen], []);
    assert.deepEqual([...statuses].sort(), [
      200,
      201,
      202,
      204,
      400,
      401,
      403,
      404,
      409,
      413,
      429,
      500,
      503,
    ]);
  },
);

contract(
  "the document shows each limit as its field's default",
  async (start) => {
    const limits = {
      swarmTimeout: 9_000,
      workflowMaxIterations: 50,
      workflowMaxConcurrency: 2,
    };
    const { exposed } = shop();
    const fieldsOf = (document, path) =>
      schemaOf(
        document,
        document.paths[path].post.requestBody.content["application/json"],
      ).properties;
    const limited = await documentOf(
      await start({ ...exposed, limits, enableSwagger: true }),
    );
    for (const path of ["run", "stream"]) {
      assert.equal(
        fieldsOf(limited, `/swarms/desk/${path}`).timeout.default,
        9_000,
      );
    }
    for (const path of ["run", "stream", "resume", "resume/stream"]) {
      const { maxIterations, maxConcurrency } =
        fieldsOf(limited, `/workflows/flaky/${path}`).options.properties;
      assert.deepEqual([maxIterations.default, maxConcurrency.default], [
        50,
        2,
      ]);
    }
    const free = await documentOf(
      await start({ ...exposed, enableSwagger: true }),
    );
    assert.equal(fieldsOf(free, "/swarms/desk/run").timeout.default, undefined);
  },
);

contract(
  "each workflow's routes show the input that it takes",
  async (start) => {
    const Part = z.object({
      size: z.number().positive().nullable(),
      get parts() {
        return z.array(Part).optional();
      },
    });
    const taking = (schema) =>
      new WorkflowBuilder("w").initialState({}).input(schema)
        .addNode("a", () => ({})).build();
    const workflows = {
      "a b": taking(z.object({
        part: Part,
        pair: z.tuple([z.string(), z.number()]).optional(),
        tags: z.record(z.string(), z.literal(1)).optional(),
      })),
      plain: taking({
        type: "object",
        properties: { n: { $ref: "#/$defs/a~1b" }, any: true },
        required: [],
        $defs: { "a/b": { type: "integer", exclusiveMinimum: 0, minimum: 5 } },
      }),
      bare: shop().exposed.workflows.returns,
    };
    const { queue } = shop().exposed;
    const api = await start({ workflows, queue, enableSwagger: true });
    const document = await documentOf(api);
    assert.deepEqual(await new DocumentValidator().validate(document), {
      valid: true,
    });
    const part = { size: 1, parts: [{ size: null }] };
    for (
      const [name, input, fits] of [
        ["a%20b", { part, pair: ["a", 1], tags: { a: 1 }, input: "Hi" }, true],
        ["a%20b", { part: { size: 1, parts: [{ size: 0 }] } }, false],
        ["a%20b", { part, other: 1 }, false],
        ["a%20b", undefined, false],
        ["plain", { n: 5, any: [] }, true],
        ["plain", { n: 4 }, false],
        ["plain", undefined, true],
        ["bare", { input: "Hi" }, true],
        ["bare", { n: 1 }, false],
      ]
    ) {
      const body = input ? { input } : {};
      const { status } = await api.post(`/workflows/${name}/run`, body);
      assert.equal(status, fits ? 200 : 400);
      for (const route of ["run", "stream", "jobs"]) {
        const { schema } = document.paths[`/workflows/${name}/${route}`].post
          .requestBody.content["application/json"];
        const { schemas } = document.components;
        const whole = JSON.parse(
          JSON.stringify({ ...schema, components: { schemas } }),
          (_, part) => part?.nullable ? { enum: part.enum } : part,
        );
        const { valid } = new Validator(whole, "4").validate(body);
        assert.equal(valid, fits, `${name}/${route} ${JSON.stringify(body)}`);
      }
    }
  },
);

contract(
  "the swagger option fills in the document, and stays text in the page",
  async (start) => {
    const info = {
      title: `</title><script>alert("x")</script>`,
      version: "2.1",
      description: "Ours",
      contact: { email: "help@example.com" },
      license: { name: "MIT" },
    };
    const servers = [{ url: "https://api.example.com" }];
    const swagger = { ...info, servers, auth: false, assetsUrl: `/ui"><b>/` };
    const api = await start({ enableSwagger: true, swagger });
    const document = await documentOf(api);
    assert.deepEqual([document.info, document.servers, document.security], [
      info,
      servers,
      undefined,
    ]);
    const { text } = await api.get("/docs");
    assert.doesNotMatch(text, /<script>alert|<b>|jsdelivr/);
    assert.match(text, /validatorUrl: null/);
  },
);

contract(
  "a bearer token is offered with auth, and required under the deny policy",
  async (start) => {
    const bearer = { bearerAuth: [] };
    for (
      const [options, security] of [
        [{ auth: undefined }, undefined],
        [{}, [bearer, {}]],
        [{ anonymous: "deny" }, [bearer]],
      ]
    ) {
      const document = await documentOf(
        await start({ ...options, enableSwagger: true }),
      );
      assert.deepEqual(document.security, security);
      assert.deepEqual(document.paths["/health"].get.security, security && []);
    }
  },
);

Deno.test(
  "Koa: the document's server is the mount prefix, and Swagger UI comes from beneath it",
  withServers(async (start) => {
    const api = await start({
      enableSwagger: true,
      mount: (options) =>
        quietKoa().use(
          new Router().use("/api/v1", cogitatorApp(options).routes()).routes(),
        ).callback(),
    });
    assert.deepEqual((await api.get("/api/v1/openapi.json")).body.servers, [{
      url: "/api/v1",
    }]);
    const { text } = await api.get("/api/v1/docs");
    assert.doesNotMatch(text, /\/\//);
    for (const [name, content] of Object.entries(swaggerAssets)) {
      assert.ok(text.includes(`"docs/${name}"`));
      assert.ok((await api.get(`/api/v1/docs/${name}`)).text === content);
    }
    for (const name of ["package.json", "constructor"]) {
      assertRefused(await api.get(`/api/v1/docs/${name}`), 404, "NOT_FOUND");
    }
  }),
);

Deno.test(
  "Koa: createSwaggerRoutes serves the docs in a composition of one's own",
  withServers(async (start) => {
    const api = await start({
      mount: (options) =>
        quietKoa().use(createContextMiddleware(options)).use(
          createSwaggerRoutes().routes(),
        ).callback(),
    });
    assert.ok((await documentOf(api)).paths["/agents/chat/run"]);
    assert.equal((await api.get("/docs")).status, 200);
  }),
);

Deno.test("Handler: the page pins the CDN's files to the hashes of the ones we ship", async () => {
  const handler = createHandler({
    cogitator: new Cogitator(),
    enableSwagger: true,
  });
  const page = await (await handler(new Request("http://localhost/docs")))
    .text();
  for (const [name, content] of Object.entries(swaggerAssets)) {
    const tag = page.split("\n").find((line) => line.includes(name));
    const hash = createHash("sha384").update(content).digest("base64");
    assert.ok(
      tag.includes(`integrity="sha384-${hash}"`),
      `Update SWAGGER_CDN: ${name} is sha384-${hash}`,
    );
  }
});

Deno.test("toDialect rewrites what OpenAPI 3.0 spells otherwise", () => {
  assert.deepEqual(
    toDialect({
      properties: {
        const: { const: 1 },
        type: { type: ["number", "null"], exclusiveMinimum: 0 },
      },
    }),
    {
      properties: {
        const: { enum: [1] },
        type: {
          anyOf: [{ type: "number" }, {
            type: "string",
            nullable: true,
            enum: [null],
          }],
          minimum: 0,
          exclusiveMinimum: true,
        },
      },
    },
  );
});
