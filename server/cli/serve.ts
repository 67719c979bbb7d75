/**
 * `cognikit serve` and `cognikit worker`.
 * @module
 */

import type { Server } from "node:http";
import { checkedContext } from "../../core/api/settings.ts";
import { CogitatorError } from "../../core/protocol/error.ts";
import { importPeer } from "../../core/protocol/optional_peer.ts";
import { type BullQueue, bullQueue } from "../queue/queue.ts";
import { startWorker } from "../queue/worker.ts";
import { within } from "../stores/connecting.ts";
import { listen } from "./listen.ts";
import { problem, wordsOf } from "./problems.ts";
import { agentsOf, checkModels, openProject, type Project } from "./project.ts";
import { shutdownSignal } from "./signals.ts";
import { print } from "./terminal.ts";
import { count, type Flags, type Invocation, setting } from "./usage.ts";

/** How long clients have to read the ends of their streams. */
const FLUSH_MS = 2_000;

/** A server or a worker that has started. */
export interface Service {
  /** The files that went into its config. */
  files: string[];
  /** Where it listens, if it is a server. */
  url?: string;
  /** What it runs, and on what. */
  summary: string;
  /** Takes no more work, and gives what is under way its time. */
  close(): Promise<void>;
}

/** The milliseconds that runs get at shutdown. */
export function drainTime(flags: Flags): number {
  return (count(flags, "drain", [0, 86_400]) ?? 10) * 1_000;
}

/** Starts a project in one of its roles. `dev` is a server with the playground. */
export async function start(
  role: "serve" | "dev" | "worker",
  flags: Flags,
): Promise<Service> {
  const timeout = drainTime(flags);
  const concurrency = count(flags, "concurrency", [1, 100_000]) ?? 50;
  const project = await openProject(flags);
  const { options, files, storeName } = project;
  const { cogitator } = options;
  checkedContext(options, "The config");
  const models = checkModels(cogitator, agentsOf(options));
  options.queue = await queueOf(project, flags);

  const { server, url } = role === "worker"
    ? {}
    : await listen(project, flags, role === "dev");
  if (role === "worker") await work(project, concurrency);

  const rows = {
    Agents: Object.keys(options.agents ?? {}),
    Workflows: Object.keys(options.workflows ?? {}),
    Swarms: Object.keys(options.swarms ?? {}),
    Models: models,
    Store: [storeName],
    Queue: options.queue && role !== "worker"
      ? ["its jobs wait for cognikit worker"]
      : [],
  };
  return {
    files,
    url,
    summary: Object.entries(rows).filter(([, names]) => names.length)
      .map(([title, names]) => `${title}: ${names.join(", ")}\n`).join(""),
    async close() {
      const hungUp = server && stopListening(server);
      await cogitator.close({ timeout });
      if (hungUp) await within(FLUSH_MS, hungUp).catch(() => {});
    },
  };
}

async function queueOf(
  { options, database }: Project,
  flags: Flags,
): Promise<Project["options"]["queue"]> {
  const named = setting(flags, "queue");
  if (options.queue && named) {
    throw problem(
      "The config has a queue of its own. Remove it, or else --queue and COGNIKIT_QUEUE.",
    );
  }
  if (options.queue) return options.queue;
  const url = named ?? database?.url;
  if (!url) return undefined;
  if (!/^(postgres(ql)?|rediss?):\/\//i.test(url) || !URL.canParse(url)) {
    throw problem(
      "--queue or COGNIKIT_QUEUE must be a postgres:// or redis:// URL, " +
        "with any # or / in the password percent-encoded.",
    );
  }
  if (database?.path === ":memory:") {
    throw problem(
      "Servers and workers cannot share a :memory: database. Give --database a file or a postgres:// URL.",
    );
  }
  // A queue connects on first use, which is late to learn that it never can.
  if (named) await importPeer("bullmq", () => import("bullmq"));
  if (/^redis/i.test(url)) await importPeer("ioredis", () => import("ioredis"));
  return bullQueue({ url });
}

async function work({ options }: Project, concurrency: number): Promise<void> {
  if (!options.queue) {
    throw problem(
      "There is no queue to take jobs from. Give the server and its workers " +
        "the same --queue, a postgres:// or redis:// URL.",
    );
  }
  const queue = options.queue as BullQueue;
  await startWorker({ ...options, queue, concurrency }).catch((error) => {
    if (
      !CogitatorError.isCogitatorError(error) || error.code !== "UNAVAILABLE"
    ) throw error;
    throw problem(
      `Cannot reach the queue: ${
        wordsOf(error.cause)
      } Check its URL, and that it is running.`,
    );
  });
}

/** Resolves once every connection has had its answer and gone. */
function stopListening(server: Server): Promise<unknown> {
  // A connection that is kept alive would otherwise stay after its answer.
  const sweep = setInterval(() => server.closeIdleConnections(), 50);
  return new Promise((closed) =>
    server.close(() => closed(clearInterval(sweep)))
  );
}

async function runUntilStopped(
  role: "serve" | "worker",
  flags: Flags,
): Promise<void> {
  const { summary, url, close } = await start(role, flags);
  const stop = shutdownSignal();
  print(summary);
  print(url ? `Listening on ${url}\n` : "Waiting for jobs\n", "bold");
  await stop;
  print("Stopping once the runs under way have ended\n");
  await close();
}

/** Serves the config until a signal comes. */
export function serve({ flags }: Invocation): Promise<void> {
  return runUntilStopped("serve", flags);
}

/** Takes the config's background runs until a signal comes. */
export function worker({ flags }: Invocation): Promise<void> {
  return runUntilStopped("worker", flags);
}
