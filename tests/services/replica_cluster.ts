/**
 * Servers and workers as real processes on one store, and the ledger that they
 * write to. See replica_process.ts for what they serve.
 * @module
 */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createClient } from "@cognikit/core/http";
import pg from "pg";
import { serviceUrl } from "../support/services.ts";

const PROGRAM = fileURLToPath(new URL("replica_process.ts", import.meta.url));

export const APPROVE = { defaultDecision: { approved: true } };

/** Polls until `check` gives something. The limit only keeps a fault from hanging the suite. */
export async function until(check, limitMs = 90_000) {
  for (const end = Date.now() + limitMs; Date.now() < end; await sleep(20)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`It never came true: ${check}`);
}

/** Polls a job until it has ended. */
export const ended = (client, { id }) =>
  until(async () => {
    const job = await client.jobs.get(id);
    return !/queued|running/.test(job.status) && job;
  });

/** A thread as `role: content` lines. */
export const linesOf = async (client, threadId) =>
  (await client.threads.get(threadId)).messages
    .filter(({ role, content }) => role !== "tool" && content)
    .map(({ role, content }) => `${role}: ${content}`);

/** Runs one statement on a connection of its own. */
export async function sql(connectionString, text, values) {
  const client = new pg.Client({ connectionString }).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Gives `run` a cluster with a store and a queue of its own, and always ends its processes. */
export async function withCluster(settings, run) {
  const folder = fs.mkdtempSync(join(tmpdir(), "cognikit-cluster-"));
  const ledger = join(folder, "ledger");
  fs.writeFileSync(ledger, "");
  const storeUrl = settings.storeUrl ?? serviceUrl("POSTGRES");
  const schema = `c${crypto.randomUUID().slice(0, 8)}`;
  const shared = { folder, schema, storeUrl, queueUrl: storeUrl, ...settings };
  const children = new Set();
  const crashes = [];
  const killAll = () => children.forEach(({ signal }) => signal("SIGKILL"));

  /** Starts a worker if the name says so, and otherwise a server. */
  async function start(name, own) {
    const config = JSON.stringify({
      ...shared,
      name,
      parent: process.pid,
      ...own,
    });
    const child = spawn(process.execPath, ["run", "-A", PROGRAM, config]);
    let errors = "";
    child.stderr.on("data", (text) => errors += text);
    const exited = once(child, "close").then(([code, how]) => {
      children.delete(running);
      if (code || how && how !== "SIGKILL") {
        crashes.push(`${name} ended with ${code ?? how}: ${errors}`);
      }
      return code;
    });
    // Deno's `child.kill()` takes any signal for the child's end.
    const signal = (name) => {
      try {
        if (children.has(running)) process.kill(child.pid, name);
      } catch { /* It has just ended. */ }
    };
    const running = { signal, exited };
    children.add(running);
    const [port] = await Promise.race([
      once(child.stdout, "data"),
      exited.then(() => assert.fail(`${name} did not start: ${errors}`)),
    ]);
    const url = `http://127.0.0.1:${parseInt(port)}`;
    const as = (user, more) =>
      createClient({
        baseUrl: url,
        headers: { "x-user": user },
        retry: false,
        ...more,
      });
    return {
      ...as("ann"),
      name,
      url,
      as,
      exited,
      signal,
      /** Resolves to the exit code. */
      stop: (how = "SIGTERM") => (signal(how), exited),
      /** A bare request of Ann's. One with a body is a POST. */
      send: (path, body, headers, signal) =>
        fetch(url + path, {
          signal,
          method: body ? "POST" : "GET",
          body: body && JSON.stringify(body),
          headers: {
            "content-type": "application/json",
            "x-user": "ann",
            ...headers,
          },
        }),
    };
  }

  const entries = (type, tag) =>
    fs.readFileSync(ledger, "utf8").split("\n").slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((entry) =>
        (!type || entry.type === type) && (!tag || entry.tag === tag)
      );

  process.on("exit", killAll);
  try {
    const result = await run({
      schema,
      start,
      startAll: (...names) => Promise.all(names.map((name) => start(name))),
      entries,
      /** Waits for an entry of the ledger. */
      noted: (type, tag) => until(() => entries(type, tag)[0]),
      /** Lets whatever holds for this tag go on. */
      open: (tag) => fs.writeFileSync(join(folder, tag), ""),
    });
    assert.deepEqual(crashes, []);
    return result;
  } catch (error) {
    for (const crash of crashes) console.error(crash);
    throw error;
  } finally {
    killAll();
    await Promise.all([...children].map(({ exited }) => exited));
    process.off("exit", killAll);
    fs.rmSync(folder, { recursive: true, force: true });
  }
}
