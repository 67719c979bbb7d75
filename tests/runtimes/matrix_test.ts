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
import { withWorker } from "../support/workerd.ts";
import { weatherService } from "./scenarios/support.mjs";

// A scenario is a module whose default export throws if anything is wrong. It is
// copied into the project, where the package's name means the installed build.
const SCENARIOS = "tests/runtimes/scenarios";
cpSync(join(ROOT, SCENARIOS), join(PROJECT, "scenarios"), { recursive: true });

const PASSED = "The scenario ran to its end.";
const PATIENCE_MS = 120_000;

async function execute(program, ...args) {
  const options = { cwd: PROJECT, timeout: PATIENCE_MS };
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
  const code = await bundle(worker, { conditions });
  const said = await withWorker({
    scriptPath: write("worker.bundle.mjs", code),
    modulesRoot: PROJECT,
    compatibilityDate: "2025-06-01",
  }, async (url) => {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch(url, { signal });
    return await response.text();
  });
  assert.ok(said.includes(PASSED), said);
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
