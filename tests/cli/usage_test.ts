import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import process from "node:process";
import { faults, scriptedModel } from "@cognikit/core/testing";
import { entries } from "../../scripts/manifests.mjs";
import { loadEnv } from "../../server/cli/load.ts";
import { serveModel } from "../../server/cli/serve_model.ts";
import { help, parseCommand } from "../../server/cli/usage.ts";
import { read } from "../support/repository.ts";
import { assertOneLine, project, send, shop, withShop } from "./harness.ts";

const onModel = (model, more = "") =>
  `import { Agent, Cogitator } from "@cognikit/core";
  export default { agents: { a: new Agent({ name: "a", model: "${model}" }) }, ${more} };`;

Deno.test("--version and --help answer with 0, and the manual lists every option", async () => {
  await using app = project();
  const { version } = JSON.parse(read("package.json"));
  assert.deepEqual(await app.run(["--version"]), {
    code: 0,
    stdout: `${version}\n`,
    stderr: "",
  });
  const { stdout } = await app.run(["--help"]);
  const names = stdout.match(/(?<=^ {2})\w+/gm);
  assert.deepEqual(names, ["demo", "init", "dev", "chat", "serve", "worker"]);
  for (const name of names) {
    assert.ok(help(name).startsWith(`Usage: cognikit ${name} `));
    for (const option of help(name).match(/--[a-z-]+/g)) {
      assert.ok(read("docs/cli.md").includes(option), option);
    }
  }
  assert.deepEqual(await app.run(["init", "--help"]), {
    code: 0,
    stdout: help("init"),
    stderr: "",
  });
  assert.ok(!app.has("package.json"));
});

const typos = [
  ["an unknown command", ["serv"], /no command "serv".*serve/],
  ["a port that is no number", ["serve", "-p", "80a"], /--port must be.*"80a"/],
  ["a port that is no number, to dev", ["dev", "-p", "80a"], /--port must be/],
  ["an unknown agent", ["chat", "shp"], /no agent "shp".*shop/],
];
for (const [what, args, line] of typos) {
  Deno.test(`${what} gives one line and exit code 2`, async () => {
    await using app = project(withShop());
    assertOneLine(await app.run(args), line, 2);
  });
}

Deno.test("an unknown option, a missing value and a stray argument each point to the help", () => {
  for (const word of ["--prot", "--port", "x.ts"]) {
    assert.throws(
      () => parseCommand(["serve", word]),
      RegExp(`'[^']*${word}.*serve --help`),
    );
  }
});

const faulty = [
  ["no config", undefined, /no cognikit.config.ts.*cognikit init/],
  [
    "a syntax error",
    "\n\nexport default { a: ;",
    /cognikit.config.ts:3: .*Unexpected token.*Correct/,
  ],
  [
    "a throw",
    "\nthrow new Error('no\\nway');",
    /cognikit.config.ts:2: no\. Correct/,
  ],
  ["a missing package", "import 'not-here';", /'not-here'.*Install it/],
  ["a missing file", "import './gone.ts';", /'.\/gone.ts'.*Correct/],
  [
    "no default export",
    "export const a = 1;",
    /exports no agents.*export default/,
  ],
  ["a misspelt option", shop("athu() {}"), /no option "athu".*auth/],
  [
    "an agent that is none",
    "export default { agents: { a: {} } };",
    /agents.a must be made by new Agent/,
  ],
  [
    "a missing key",
    onModel("anthropic/claude"),
    /no key for anthropic. Set ANTHROPIC_API_KEY/,
  ],
  [
    "an unknown provider",
    onModel("gpt-5"),
    /"gpt-5" has no known provider.*openai/,
  ],
  [
    "a runtime with no store",
    onModel("ollama/x", "cogitator: new Cogitator()"),
    /no memory.*cogitator: \{/,
  ],
  ["a mistyped database URL", shop(), /^(?!.*secret).*SQLite file, or a URL/, [
    "--database",
    "postgres:/u:secret@h/d",
  ]],
  [
    "a database that is no database",
    shop(),
    /cognikit.config.ts: file is not a database.*--database/,
    ["--database", "cognikit.config.ts"],
  ],
  ["a queue that is a file", shop(), /--queue.*postgres:\/\/ or redis:\/\//, [
    "--queue",
    "jobs.db",
  ]],
  ["a queue beside a database in memory", shop(), /cannot share.*--database/, [
    "--queue",
    "redis://127.0.0.1:1",
    "--database",
    ":memory:",
  ]],
  ["an origin with no scheme", shop(), /"app.test" is not an origin/, [
    "--allow-origin",
    "app.test",
  ]],
  ["a public address with no auth", shop(), /no auth.*--allow-anonymous/, [
    "--host",
    "0.0.0.0",
  ]],
];
for (const [what, config, line, flags = []] of faulty) {
  Deno.test(`serve with ${what} gives one line and exit code 1`, async () => {
    await using app = project(config && { "cognikit.config.ts": config });
    assertOneLine(await app.run(["serve", "-p", "0", ...flags]), line);
  });
}

Deno.test("worker with no queue gives one line and exit code 1", async () => {
  await using app = project(withShop());
  assertOneLine(await app.run(["worker"]), /no queue.*--queue.*redis:\/\//);
});

for (const command of ["serve", "dev"]) {
  Deno.test(`${command} on a busy port gives one line and exit code 1`, async () => {
    await using app = project(withShop());
    const other = createServer().listen(0, "127.0.0.1");
    await once(other, "listening");
    const { port } = other.address();
    const result = await app.run([command], { env: { PORT: `${port}` } })
      .finally(() => other.close());
    assertOneLine(result, new RegExp(`Port ${port} is in use.*--port`));
  });
}

const refusals = {
  model: {
    fault: faults.status(404, { message: "No model gtp" }),
    line: /No model gtp.*Check the model's name/,
  },
  key: {
    fault: faults.status(401, { message: "Bad key" }),
    line: /Bad key.*Check the provider's key/,
  },
};
Deno.test("a model or a key that the provider does not know gives one line in chat, demo and serve", async () => {
  await using app = project({ "cognikit.config.ts": onModel("azure/gtp") });
  let fault;
  const { baseUrl, close } = await serveModel(scriptedModel(() => fault));
  const env = { AZURE_OPENAI_ENDPOINT: baseUrl, COGNIKIT_MODEL: "azure/gtp" };
  try {
    fault = refusals.model.fault;
    assertOneLine(
      await app.run(["chat"], { env, input: "Hi\n" }),
      refusals.model.line,
    );
    fault = refusals.key.fault;
    assertOneLine(await app.run(["demo"], { env }), refusals.key.line);
    const server = app.start(["serve", "-p", "0"], env);
    const url = await server.url();
    for (const refusal of Object.values(refusals)) {
      fault = refusal.fault;
      await send(`${url}/agents/a/run`, { body: { input: "Hi" } });
      await server.sees(refusal.line);
    }
    assert.match((await server.stop()).stderr, /^(cognikit: .+\n){2}$/);
  } finally {
    await close();
  }
});

const showingEnv = shop() +
  `console.log(JSON.stringify([process.env.ONE, process.env.TWO]));`;
const saved = {
  "nothing odd": "ONE=a b\nTWO=c=d\n",
  "a byte-order mark and CRLF": "\ufeffONE=a b\r\nTWO=c=d\r\n",
  "export, quotes and comments":
    `\ufeffexport ONE="a b" # x\r\n# y\r\nexport TWO='c=d'`,
  "stray spaces": "\n  ONE = a b  \n\n\tTWO=\tc=d\u00a0\n",
};
for (const [what, text] of Object.entries(saved)) {
  Deno.test(`a .env with ${what} is read`, async () => {
    await using app = project({ ".env": text.replace(/ONE|TWO/g, "SAVED_$&") });
    await loadEnv(app.folder);
    const { SAVED_ONE, SAVED_TWO } = process.env;
    delete process.env.SAVED_ONE;
    delete process.env.SAVED_TWO;
    assert.deepEqual([SAVED_ONE, SAVED_TWO], ["a b", "c=d"]);
  });
}

Deno.test("the environment wins over .env, which is the one beside the config", async () => {
  await using app = project({
    "api/cognikit.config.ts": showingEnv,
    "api/.env": "\ufeffTWO=file\r\nONE=file",
    ".env": "TWO=elsewhere",
  });
  const { stdout, stderr } = await app.run(["chat", "-c", "api/"], {
    env: { ONE: "shell" },
  });
  assert.match(stdout, /^\["shell","file"\]/);
  assert.equal(stderr, "");
  assert.ok(app.has("api/.cognikit/data.db"));
});

Deno.test("a .env in UTF-16 is refused, not misread", async () => {
  const text = Buffer.from("\ufeffONE=1", "utf16le");
  await using app = project({ ...withShop(), ".env": text });
  assertOneLine(await app.run(["chat"]), /\.env is not UTF-8/);
});

Deno.test("a config can import every entry point, with no copy installed", async () => {
  const imports = entries.map(({ subpath }) =>
    `import "@cognikit/core${subpath.slice(1)}";`
  );
  await using app = project({
    "cognikit.config.ts": imports.join("\n") + shop(),
  });
  const { code, stderr } = await app.run(["chat"]);
  assert.deepEqual([code, stderr], [0, ""]);
});

Deno.test("a project with another copy of the package is sent to that copy", async () => {
  await using app = project({
    ...withShop(),
    "node_modules/@cognikit/core/package.json": "{}",
  });
  assertOneLine(await app.run(["chat"]), /its own copy.*npx cognikit/);
});
