/**
 * Runs the live tests: on the provider that `LIVE_MODEL` names, or else on a
 * small model that llama.cpp serves on loopback for as long as they take.
 * @module
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const CONTEXT = 1024;
const STARTUP_MS = 120_000;
const PYTHON_PACKAGES = ["gguf", "huggingface_hub", "numpy", "safetensors"];

const here = import.meta.dirname!;
const cache = join(here, "../../.cache/live");
const ending = new AbortController();
const { signal } = ending;

async function run(command: string, args: string[], env = {}): Promise<void> {
  const child = spawn(command, args, {
    stdio: "inherit",
    env: { ...process.env, ...env },
    signal,
  });
  const [code] = await once(child, "exit").catch((error) => {
    if (error.code !== "ENOENT") throw error;
    throw new Error(`${command} is not installed. See docs/testing.md.`);
  });
  if (code !== 0) throw new Error(`${command} failed with exit code ${code}.`);
}

async function installServer(): Promise<string> {
  const prefix = join(cache, "llama.cpp");
  const path = join(prefix, "bin/llama-server");
  if (existsSync(path)) return path;
  const from = ["-c", "conda-forge", "llama.cpp=*=cpu*"];
  await run("micromamba", ["create", "-qy", "-p", prefix, ...from]);
  return path;
}

async function makeModel(): Promise<string> {
  const path = join(cache, `${MODEL.split("/")[1]}.gguf`);
  if (existsSync(path)) return path;
  const python = join(cache, "python/bin/python");
  await run("python3", ["-m", "venv", join(cache, "python")]);
  await run(python, ["-m", "pip", "install", "-q", ...PYTHON_PACKAGES]);
  await run(python, [join(here, "make_model.py"), MODEL, path]);
  return path;
}

/** Starts the server, which lasts until `ending` fires, and gives its URL. */
async function serve(command: string, model: string): Promise<string> {
  const options = {
    "model": model,
    "host": "127.0.0.1",
    "port": 0,
    "threads": 1,
    "parallel": 1,
    "ctx-size": CONTEXT,
    "chat-template-file": join(here, "chat_template.jinja"),
  };
  const server = spawn(
    command,
    Object.entries(options).flatMap(([name, to]) => [`--${name}`, `${to}`]),
    { stdio: ["ignore", "ignore", "pipe"], signal, killSignal: "SIGKILL" },
  );
  let log = "";
  return await new Promise((resolve, reject) => {
    const fail = (why: string): void =>
      reject(new Error(`${command} ${why}.\n${log}`));
    server.on("error", ({ message }) => fail(`failed: ${message}`));
    server.on("close", () => fail("exited"));
    AbortSignal.timeout(STARTUP_MS).onabort = () => fail("did not start");
    createInterface(server.stderr).on("line", (line) => {
      log = `${log}${line}\n`.slice(-4_000);
      const url = /listening on (http:\S+)/.exec(line)?.[1];
      if (url) resolve(url);
    });
  });
}

async function localModel(): Promise<Record<string, string>> {
  mkdirSync(cache, { recursive: true });
  const command = process.env.LLAMA_SERVER || await installServer();
  return {
    LIVE_MODEL: `local/${MODEL}`,
    LIVE_BASE_URL: `${await serve(command, await makeModel())}/v1`,
    LIVE_CONTEXT: `${CONTEXT}`,
  };
}

for (const name of ["SIGINT", "SIGTERM"]) {
  process.on(name, () => ending.abort());
}
try {
  const env = process.env.LIVE_MODEL ? {} : await localModel();
  console.log(`Testing on ${env.LIVE_MODEL ?? process.env.LIVE_MODEL}`);
  const args = ["test", "-A", "--no-check", here, ...process.argv.slice(2)];
  await run(process.execPath, args, env);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  ending.abort();
}
