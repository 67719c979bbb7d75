import assert from "node:assert/strict";
import { readdirSync, symlinkSync } from "node:fs";
import { scriptedModel } from "@cognikit/core/testing";
import { serveModel } from "../../server/cli/serve_model.ts";
import { assertOneLine, project } from "./harness.ts";

Deno.test("a new project runs on a scripted model that says so and calls any tool, and depends on no registry's copy", async () => {
  await using app = project();
  assert.equal((await app.run(["init", "my app"])).code, 0);
  assert.doesNotMatch(app.read("my app/package.json"), /@cognikit|npx/);
  app.write("my app/.env", app.read("my app/.env.example"));
  const mine =
    'tool({ name: "echo", description: "Echoes.", execute: (given) => given })';
  app.write(
    "my app/agent.ts",
    app.read("my app/agent.ts").replace("[refund]", `[refund, ${mine}]`),
  );
  const { stdout } = await app.run(["chat", "-c", "my app"], {
    input: 'Hi\nrefund\ny\necho {"city": "Oslo"}\necho {oops\n',
  });
  assert.match(stdout, /I am a scripted model.*Approve\?.*"refunded":39/s);
  assert.match(
    stdout,
    /The tool said: \{"city":"Oslo"\}.*The tool said: [^\n]*JSON/s,
  );
});

Deno.test("a new project uses the provider whose key is in .env", async () => {
  await using app = project({ ".env": "ANTHROPIC_API_KEY=unused\n" });
  await app.run(["init"]);
  assert.match((await app.run(["chat"])).stdout, /^support on anthropic\//);

  const model = scriptedModel(["From the provider."]);
  const { baseUrl, close } = await serveModel(model);
  app.write(
    ".env",
    `COGNIKIT_MODEL=azure/gpt\nAZURE_OPENAI_ENDPOINT=${baseUrl}\nAZURE_API_KEY=k`,
  );
  const { stdout } = await app.run(["chat"], { input: "Hi" }).finally(close);
  assert.match(stdout, /From the provider\./);
  assert.equal(model.requests[0].headers["api-key"], "k");
});

Deno.test("init adds to package.json and .gitignore in their own layout, and keeps all that is there", async () => {
  const manifest = {
    name: "mine",
    scripts: { test: "mine" },
    dependencies: { "@cognikit/core": "file:x.tgz" },
  };
  await using app = project({
    "package.json": `\ufeff${
      JSON.stringify(manifest, null, "\t").replaceAll("\n", "\r\n")
    }`,
    ".gitignore": "/node_modules\r\nbuild",
    ".env.example": "MINE=",
    "tsconfig.json": "{}",
  });
  assert.match((await app.run(["init"])).stdout, /npm run test:agent/);
  const text = app.read("package.json");
  assert.ok(text.startsWith('{\r\n\t"name": "mine"'));
  const { scripts, dependencies, type } = JSON.parse(text);
  assert.deepEqual([scripts.test, scripts.dev, dependencies, type], [
    "mine",
    "cognikit dev",
    manifest.dependencies,
    undefined,
  ]);
  assert.equal(
    app.read(".gitignore"),
    "/node_modules\r\nbuild\r\n.env\r\n.cognikit/\r\n",
  );
  assert.deepEqual([app.read(".env.example"), app.read("tsconfig.json")], [
    "MINE=",
    "{}",
  ]);
});

const obstacles = [
  ["agent.ts", /agent.ts is already there/],
  ["cognikit.config.js", /cognikit.config.js is already there/],
  ["package.json", /package.json is not a valid manifest/],
];
for (const [name, line] of obstacles) {
  Deno.test(`init writes nothing where ${name} is in the way`, async () => {
    await using app = project({ [name]: "mine" });
    assertOneLine(await app.run(["init"]), line);
    assert.deepEqual([readdirSync(app.folder), app.read(name)], [
      [name],
      "mine",
    ]);
  });
}

Deno.test("init does not write through a link", async () => {
  await using app = project();
  symlinkSync("elsewhere.ts", app.path("model.ts"));
  assertOneLine(await app.run(["init"]), /model.ts is already there/);
  assert.ok(!app.has("elsewhere.ts"));
});
