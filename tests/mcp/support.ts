import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { connectMcp } from "@cognikit/core/mcp";
import { call, lastResult, setUp } from "../agents/support.ts";

export async function until(condition) {
  while (!condition()) await sleep(10);
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Gives the options that reach a new server, and what that server has seen. */
export async function startServer(transport, era = "legacy") {
  const dir = mkdtempSync(join(tmpdir(), "cognikit-mcp-"));
  const script = join(import.meta.dirname, "server.ts");
  const args = ["run", "-Aq", "--no-check", script, transport, dir, era];
  const lines = (name) =>
    readFileSync(join(dir, name), { encoding: "utf8", flag: "a+" })
      .split("\n").filter(Boolean);
  const logged = [];
  const log = (message, fields) => logged.push({ message, ...fields });
  const connections = [];
  let child, exited;
  const server = {
    logged,
    target: { command: process.execPath, args },
    seen: () => lines("log"),
    pids: () => lines("pids").map(Number),
    async connect(options) {
      const logger = { warn: log, error: log };
      const all = { name: "shop", logger, ...server.target, ...options };
      connections.push(await connectMcp(all));
      return connections.at(-1);
    },
    async stop() {
      child?.kill("SIGKILL");
      await exited;
    },
    /** Does nothing over stdio, where the client starts the server. */
    async restart() {
      if (transport === "stdio") return;
      await server.stop();
      const stdio = ["ignore", "pipe", "ignore"];
      child = spawn(process.execPath, args, { stdio });
      exited = once(child, "exit");
      const port = parseInt(await once(child.stdout, "data"));
      writeFileSync(join(dir, "port"), `${port}`);
      const headers = { authorization: "Bearer key" };
      server.target = { url: `http://127.0.0.1:${port}/mcp`, headers };
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(connections.map((each) => each.close()));
      await server.stop();
      rmSync(dir, { recursive: true });
    },
  };
  await server.restart();
  return server;
}

/** An agent with these tools, whose model makes the call that each message names. */
export function agentWith({ tools }, config) {
  const parts = setUp(({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "user" && typeof content === "string"
      ? call(...JSON.parse(content))
      : "Done";
  }, { tools, ...config });
  const ask = (name, args = {}, options = {}) =>
    parts.run(JSON.stringify([name, args]), options);
  /** Gives what the model read. */
  const use = async (name, args) => {
    const { status } = await ask(name, args);
    return status === "paused" ? status : lastResult(parts.model);
  };
  return { ...parts, ask, use };
}
