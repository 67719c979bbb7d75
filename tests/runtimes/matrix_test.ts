import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createHandler } from "../../core/http/mod.ts";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { bundle, callInPage, withPage } from "../support/browser.ts";
import { node, PROJECT, requiring, write } from "../support/project.ts";
import { read, ROOT } from "../support/repository.ts";
import { serveModel } from "../../server/cli/serve_model.ts";
import { toolPath } from "../support/tools.ts";
import { weatherService } from "./scenarios/support.mjs";

// A scenario is a module whose default export throws if anything is wrong. It is
// copied into the project, where the package's name means the installed build.
const SCENARIOS = "tests/runtimes/scenarios";
cpSync(join(ROOT, SCENARIOS), join(PROJECT, "scenarios"), { recursive: true });

const PASSED = "The scenario ran to its end.";

async function execute(program, ...args) {
  const options = { cwd: PROJECT, timeout: 120_000 };
  const { stdout } = await promisify(execFile)(program, args, options);
  assert.ok(stdout.includes(PASSED), stdout);
}

const inProcess = (program, ...flags) => (file, input) => {
  const main = write(
    "main.mjs",
    `import scenario from "./${file}";
    await scenario(${JSON.stringify(input)});
    console.log("${PASSED}");`,
  );
  return execute(program, ...flags, main);
};

function throughRequire(file, input) {
  for (const path of [file, "scenarios/support.mjs"]) {
    write(`required/${path}`, requiring(read(`tests/runtimes/${path}`)));
  }
  return inProcess(node(20))(`required/${file}`, input);
}

// With no `nodejs_compat` flag, so only web standards are there.
async function onWorkerd(file, input) {
  const worker = write(
    "worker.mjs",
    `import scenario from "./${file}";
    export default {
      fetch: () => scenario(${JSON.stringify(input)})
        .then(() => "${PASSED}", (error) => error.stack)
        .then((text) => new Response(text)),
    };`,
  );
  const conditions = ["workerd", "worker", "browser"];
  write("worker.bundle.mjs", await bundle(worker, { conditions }));
  const main = write(
    "miniflare.cjs",
    `const { Miniflare } = require(${JSON.stringify(toolPath("miniflare"))});
    const workerd = new Miniflare({
      modules: true,
      scriptPath: "worker.bundle.mjs",
      compatibilityDate: "2025-06-01",
      cf: false,
    });
    workerd.dispatchFetch("http://localhost/")
      .then((response) => response.text())
      .then(console.log)
      .finally(() => workerd.dispose());`,
  );
  await execute(node(24), main);
}

async function inChromium(file, input) {
  const code = await bundle(join(PROJECT, file));
  await withPage(async (page) => {
    await page.route("**/app", (route) => route.fulfill({ body: "App" }));
    await page.goto(`${input.origin}/app`);
    await callInPage(page, code, "default", input);
  });
}

const SERVERS = {
  "Node 20": inProcess(node(20)),
  "Node 20 through require": throughRequire,
  "Node 24": inProcess(node(24)),
  "Deno": inProcess(Deno.execPath(), "run", "-A", "--no-lock"),
  "Bun": inProcess(toolPath(".bin/bun"), "--no-install"),
};
const EVERYWHERE = {
  "Node 18": inProcess(node(18)),
  ...SERVERS,
  "workerd": onWorkerd,
  "Chromium": inChromium,
};

const MATRIX = [
  ["client", "the client streams, fails and aborts", EVERYWHERE],
  ["handler", "createHandler serves an agent to createClient", EVERYWHERE],
  ["koa", "Koa and WebSocket serve an agent from SQLite", SERVERS],
];

const FAULTS = { cut: faults.cut({ clean: true }), hang: faults.hang() };

/** What a scenario reaches over sockets: a model that echoes, and an agent's API. */
function outsideWorld() {
  const model = scriptedModel(({ messages }) => {
    const text = messages.at(-1).content;
    return { text, fault: FAULTS[text] };
  });
  const api = createHandler(weatherService());
  return serveModel({
    fetch: (url, init) =>
      url.includes("/agents/")
        ? api(new Request(url, init))
        : model.fetch(url, init),
  });
}

for (const [scenario, does, runtimes] of MATRIX) {
  for (const [name, runtime] of Object.entries(runtimes)) {
    Deno.test(`${does} on ${name}`, async () => {
      const server = await outsideWorld();
      try {
        const { origin } = new URL(server.baseUrl);
        await runtime(`scenarios/${scenario}.mjs`, { origin });
      } finally {
        await server.close();
      }
    });
  }
}
