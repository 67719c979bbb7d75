/**
 * The main module of a child process: it answers its parent's calls.
 * @module
 */

import process from "node:process";
import { inspect } from "node:util";

const loading = import(process.argv[2]);

process.on("disconnect", () => process.exit());
process.on("message", async (call: { method: string; args: unknown[] }) => {
  try {
    process.send!({ value: await (await loading)[call.method](...call.args) });
  } catch (error) {
    process.send!({ error: inspect(error).slice(0, 2_000) });
  }
});
