/**
 * Cloudflare's runtime for tests.
 * @module
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { toolPath } from "./tools.ts";

/** Gives `use` the URL of a Worker, and stops it afterwards. `options` are Miniflare's. */
export async function withWorker(options, use) {
  const script = join(import.meta.dirname, "workerd.cjs");
  const args = [script, toolPath("miniflare"), JSON.stringify(options)];
  const child = spawn("node", args, { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "close");
  try {
    const [url] = await Promise.race([
      once(createInterface(child.stdout), "line"),
      ended.then(() => Promise.reject(new Error("workerd did not start."))),
    ]);
    return await use(url);
  } finally {
    child.stdin.end();
    await ended;
  }
}
