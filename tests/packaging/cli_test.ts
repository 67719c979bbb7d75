import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import process from "node:process";
import { createClient } from "@cognikit/core/http";
import { assertOneLine, project, send, withShop } from "../cli/harness.ts";
import { INSTALLED, node, PROJECT } from "../support/project.ts";
import { ROOT } from "../support/repository.ts";

const BIN = join(INSTALLED, "dist/node/bin/cognikit.cjs");
const RUNTIMES = {
  "Node 20": [node(20), BIN],
  "Node 24": [node(24), BIN],
  "Deno": [Deno.execPath(), "run", "-A", "--quiet", BIN],
};

for (const [runtime, command] of Object.entries(RUNTIMES)) {
  const where = { command, parent: PROJECT };

  Deno.test(`on ${runtime}, init and dev give a playground that reloads`, async () => {
    await using app = project({}, where);
    assert.doesNotMatch((await app.run(["init"])).stdout, /npm install/);
    const dev = app.start(["dev", "--port", "0"]);
    const baseUrl = await dev.url();
    assert.match((await send(`${baseUrl}/playground`)).text, /<script/);
    const client = createClient({ baseUrl });
    const paused = await client.agents.run("support", { input: "Refund me" });

    app.write("agent.ts", app.read("agent.ts").replace("refunded:", "repaid:"));
    assert.equal(await dev.url(), baseUrl);
    const { output } = await client.agents.resume("support", paused, {
      defaultDecision: { approved: true },
    });
    assert.match(output, /"repaid":39/);
    assert.deepEqual([(await dev.stop("SIGINT")).code, dev.stderr], [0, ""]);
  });

  Deno.test(`on ${runtime}, every kind of module shares the command's copy of the package`, async () => {
    const agent = 'new Agent({ name: "a", model: "ollama/x" })';
    const esm =
      `import { Agent } from "@cognikit/core"; export default ${agent};`;
    await using app = project({
      "a.ts": esm,
      "b.mjs": esm,
      "c.cjs":
        `const { Agent } = require("@cognikit/core"); module.exports = ${agent};`,
      "cognikit.config.ts":
        `import a from "./a.ts"; import b from "./b.mjs"; import c from "./c.cjs";
        export default { agents: { a, b, c } };`,
      "other.cjs": 'module.exports = { agents: { c: require("./c.cjs") } };',
      "stuck.ts": "await new Promise(() => {});",
      "broken.ts": "const a: number = 1;\nnull.b;",
    }, where);
    assert.match((await app.run(["chat", "b"])).stdout, /^b on ollama\/x/);
    assert.match(
      (await app.run(["chat", "-c", "other.cjs"])).stdout,
      /^c on ollama\/x/,
    );
    assertOneLine(
      await app.run(["serve", "-c", "broken.ts"]),
      /broken.ts:2: TypeError/,
    );
    assertOneLine(await app.run(["serve", "-c", "stuck.ts"]), /never settles/);
  });

  Deno.test(`on ${runtime}, chat in a terminal stops a run, ignores typing ahead, and heeds NO_COLOR`, async () => {
    await using app = project(withShop(), where);
    const line = `exec ${command.map((word) => `'${word}'`).join(" ")} chat`;
    const inTerminal = (env) =>
      app.spawn(["script", "-qec", line, "/dev/null"], {
        TERM: "xterm",
        ...env,
      });
    const colour = new RegExp(`${"\x1b"}\\[\\d+m`);
    const chat = inTerminal({ NO_COLOR: "1" });
    await chat.sees(/> /);
    chat.type("drone\r");
    await chat.sees(/On and on/);
    chat.type("\x03");
    await chat.sees(/Stopped[^]*> /);
    chat.type('refund {"dollars":1}\ry\ry');
    await chat.sees(/Approve\?/);
    chat.type("n\r");
    await chat.sees(/Result: [^]*> /);
    chat.type("\x04");
    assert.equal((await chat.ended()).code, 0);
    assert.ok(!app.has("effects.txt"));
    assert.doesNotMatch(chat.stdout, colour);

    const coloured = inTerminal();
    await coloured.sees(/> /);
    coloured.type("\x03");
    assert.equal((await coloured.ended()).code, 130);
    assert.match(coloured.stdout, colour);
  });
}

for (const major of [20, 24]) {
  Deno.test(`on Node ${major}, a new project's test passes, and fails without the approval`, async () => {
    await using app = project({}, {
      command: RUNTIMES[`Node ${major}`],
      parent: PROJECT,
    });
    await app.run(["init"]);
    const env = { PATH: `${dirname(node(major))}:${process.env.PATH}` };
    const test = () => app.spawn(["npm", "test"], env).ended();
    const passed = await test();
    assert.match(passed.stdout, /pass 1/);
    assert.equal(passed.code, 0);
    app.write(
      "agent.ts",
      app.read("agent.ts").replace("requiresApproval: true,", ""),
    );
    assert.equal((await test()).code, 1);
  });
}

Deno.test("serve with --queue and no bullmq does not start, and says what to install", async () => {
  await using app = project(withShop(), {
    command: RUNTIMES["Node 20"],
    parent: PROJECT,
  });
  assertOneLine(
    await app.run(["serve", "-p", "0", "--queue", "redis://127.0.0.1:1"]),
    /npm install bullmq/,
  );
});

Deno.test("a new project's types check", async () => {
  await using app = project({}, {
    command: RUNTIMES["Node 20"],
    parent: PROJECT,
  });
  await app.run(["init"]);
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { code, stdout } = await app.spawn([node(20), tsc]).ended();
  assert.deepEqual([code, stdout], [0, ""]);
});
