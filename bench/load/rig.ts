/**
 * The processes of one load run, and what it reports.
 * @module
 */

import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Child } from "../harness/child.ts";
import type { Origins, Settings, Tally } from "./server.ts";

/** A line of the report. */
export interface Finding {
  what: string;
  figure: string;
  /** What the figure must be, and whether it is. */
  must?: [rule: string, holds: boolean];
}

/** A model and a server, each in a new process. */
export interface Rig {
  model: Child;
  server: Child;
  baseUrl: string;
  origins: Origins;
  /** For files that go when the rig does. */
  folder: string;
}

/** Bytes in a mebibyte. */
export const MiB = 2 ** 20;
const PATIENCE_MS = 120_000;

/** Starts a rig, which `stack` stops. `sqlite` names a file in its folder. */
export async function startRig(
  stack: AsyncDisposableStack,
  settings: Omit<Settings, "baseUrl"> = {},
): Promise<Rig> {
  const folder = stack.use(mkdtempDisposableSync(join(tmpdir(), "load-"))).path;
  const start = (name: string, module: string) =>
    stack.use(new Child(name, import.meta.resolve(module)));
  const model = start("The model", "./model.ts");
  const server = start("The server", "./server.ts");
  const baseUrl = await model.call<string>("start");
  const sqlite = settings.sqlite && join(folder, settings.sqlite);
  const origins = await server.call<Origins>("start", {
    ...settings,
    baseUrl,
    sqlite,
  });
  return { model, server, baseUrl, origins, folder };
}

/** Waits until `holds`, and throws if that takes too long. */
export async function until(
  what: string,
  holds: () => Promise<boolean>,
): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!await holds()) {
    if (performance.now() > deadline) throw new Error(`Never true: ${what}.`);
    await sleep(100);
  }
}

/** Waits until nothing is under way, on the server or at the model. */
export async function idle({ model, server }: Rig): Promise<void> {
  await until("every run has ended and released its deps", async () => {
    const { running, deps } = await server.call<Tally>("tally");
    return running === 0 && deps === 0;
  });
  await until(
    "every request to the model has been closed",
    async () => await model.call("openReplies") === 0,
  );
}

/** A whole number with its thousands marked. */
export const count = (n: number): string => n.toLocaleString("en-US");

/** The finding on runs that went wrong. It prints the first few. */
export function lost(runs: number, faults: string[]): Finding {
  for (const fault of faults.slice(0, 10)) console.error(fault);
  return {
    what: "Runs lost, repeated or wrong",
    figure: `${count(faults.length)} of ${count(runs)}`,
    must: ["0", faults.length === 0],
  };
}
