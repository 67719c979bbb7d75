/**
 * Runs the command as a user would, in a folder of its own.
 * @module
 */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import process from "node:process";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../support/repository.ts";
import { KEYLESS_ENV } from "../support/samples.ts";

const FROM_SOURCE = [
  Deno.execPath(),
  "run",
  "-A",
  "--quiet",
  join(ROOT, "server/cli/main.ts"),
];
const PATIENCE_MS = 120_000;
const CLEAN_ENV = Object.fromEntries(
  Object.entries(KEYLESS_ENV).filter(([name]) =>
    !/^(COGNIKIT_|AZURE_|PORT$|NO_COLOR$)/.test(name)
  ),
);

/** Gives what `check` gives, once that is truthy. */
export async function eventually(check, describe = () => `${check}`) {
  for (
    const end = Date.now() + PATIENCE_MS;
    Date.now() < end;
    await sleep(20)
  ) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`Never happened: ${describe()}`);
}

/** A process that is running. */
class Running {
  stdout = "";
  stderr = "";
  #all = "";
  #read = 0;
  #closed = false;

  constructor([program, ...args], cwd, env) {
    this.child = spawn(program, args, { cwd, env: { ...CLEAN_ENV, ...env } });
    for (const name of ["stdout", "stderr"]) {
      this.child[name].setEncoding("utf8").on("data", (data) => {
        this[name] += data;
        this.#all += data;
      });
    }
    this.child.stdin.on("error", () => {});
    this.child.on("close", () => this.#closed = true);
  }

  /** Waits for output that comes after whatever was last waited for. */
  async sees(pattern) {
    const match = await eventually(() => {
      const found = pattern.exec(this.#all.slice(this.#read));
      assert.ok(
        found || !this.#closed,
        `It ended before ${pattern}:\n${this.#all}`,
      );
      return found;
    }, () => `${pattern} in:\n${this.#all}`);
    this.#read += match.index + match[0].length;
    return match;
  }

  /** Waits for a server to say where it listens. */
  async url() {
    return (await this.sees(
      /(?:Listening on|Playground:) (http:\/\/[^/\s]+).*\n/,
    ))[1];
  }

  // Under Deno, `child.kill()` also closes its input and hides its exit code.
  signal(name) {
    const { pid, exitCode, signalCode } = this.child;
    if (exitCode === null && signalCode === null) process.kill(pid, name);
  }

  type(input) {
    this.child.stdin.write(input);
  }

  async ended() {
    await eventually(() => this.#closed, () => `an exit, after:\n${this.#all}`);
    return {
      code: this.child.exitCode,
      stdout: this.stdout,
      stderr: this.stderr,
    };
  }

  stop(signal = "SIGTERM") {
    this.signal(signal);
    return this.ended();
  }
}

/** Makes a folder with `files`. Disposing of it ends its processes and removes it. */
export function project(
  files = {},
  { command = FROM_SOURCE, parent = tmpdir() } = {},
) {
  const folder = fs.realpathSync(fs.mkdtempSync(join(parent, "cognikit-cli-")));
  const started = [];
  const self = {
    folder,
    path: (name) => join(folder, name),
    has: (name) => fs.existsSync(self.path(name)),
    read: (name) => fs.readFileSync(self.path(name), "utf8"),
    write(name, content) {
      fs.mkdirSync(dirname(self.path(name)), { recursive: true });
      fs.writeFileSync(self.path(name), content);
    },
    spawn(line, env) {
      started.push(new Running(line, folder, env));
      return started.at(-1);
    },
    start: (args, env) => self.spawn([...command, ...args], env),
    run(args, { env, input = "" } = {}) {
      const running = self.start(args, env);
      running.child.stdin.end(input);
      return running.ended();
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(started.map((running) => running.stop("SIGKILL")));
      fs.rmSync(folder, { recursive: true });
    },
  };
  for (const [name, content] of Object.entries(files)) {
    self.write(name, content);
  }
  return self;
}

/** Asserts an exit with `code`, and one line on standard error. */
export function assertOneLine(result, pattern, code = 1) {
  assert.match(result.stderr, /^cognikit: .+\n$/);
  assert.match(result.stderr, pattern);
  assert.equal(result.code, code);
}

/** Sends a request with any headers, such as the `Host` that `fetch` will not set. */
export async function send(
  url,
  { headers, body, method = body ? "POST" : "GET" } = {},
) {
  const sent = request(url, {
    method,
    agent: false,
    headers: { "content-type": "application/json", ...headers },
  }).end(body && JSON.stringify(body));
  const [response] = await once(sent, "response");
  return {
    status: response.statusCode,
    headers: response.headers,
    text: await text(response),
  };
}

/**
 * A config whose model calls the tool that a message names, and otherwise echoes
 * it. Each effect is a line of `effects.txt`. `more` is added to its export.
 */
export const shop = (more = "") => `
import { appendFileSync, existsSync } from "node:fs";
import { Agent, tool } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const effect = (line: string) => appendFileSync("effects.txt", line + "\\n");
async function until(file: string) {
  while (!existsSync(file)) await new Promise((wake) => setTimeout(wake, 20));
}
const tools = [
  tool<{ dollars: number }>({
    name: "refund",
    description: "Pays back.",
    parameters: { type: "object", properties: { dollars: { type: "number" } } },
    requiresApproval: true,
    execute: ({ dollars }) => (effect("refund " + dollars), "paid " + dollars),
  }),
  tool({
    name: "slow",
    description: "Ends when a file appears.",
    execute: () => (effect("slow"), until("go").then(() => "slow is done")),
  }),
  tool({
    name: "ask",
    description: "Asks a question.",
    execute: (responseSchema, { interrupt }) =>
      interrupt({ reason: "ask", message: "Which?", responseSchema }),
  }),
];
const model = scriptedModel(({ messages }) => {
  const { content, toolResults } = messages.at(-1);
  if (toolResults) return "Result: " + (toolResults[0].error ?? toolResults[0].result);
  const [, name, json] = /^(refund|slow|ask) ?(.*)/.exec(content) ?? [];
  if (name) return { toolCalls: [{ name, arguments: JSON.parse(json || "{}") }] };
  if (content !== "drone") return "Echo " + messages.length + ": " + content;
  return {
    text: (async function* () {
      yield "On and on";
      await until("go");
      yield " to the end.";
    })(),
  };
});
export default { agents: { shop: new Agent({ name: "shop", model, tools }) }, ${more} };
`;

/** The files of a project with that config. */
export const withShop = (more) => ({ "cognikit.config.ts": shop(more) });
