/**
 * `cognikit dev`: keeps a server running in a child process, and replaces it
 * when a file changes. Only a new process forgets every module and variable.
 * @module
 */

import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { basename, dirname, relative, sep } from "node:path";
import process from "node:process";
import { findConfig, shown } from "./load.ts";
import { AddressError, report, UsageError } from "./problems.ts";
import { drainTime, start } from "./serve.ts";
import { shutdownSignal } from "./signals.ts";
import { print } from "./terminal.ts";
import { type Flags, type Invocation, setting } from "./usage.ts";

/** Set in the server's process. */
const CHILD = "COGNIKIT_DEV_SERVER";
/** An editor saves a file in several steps, and a checkout saves many files. */
const SETTLE_MS = 100;
/** What a server gets, beyond the drain, to store its runs and leave. */
const EXIT_MS = 8_000;
const SOURCE = /\.[cm]?[jt]sx?$|^\.env$|^package\.json$/;

/** What a server tells its parent: that it listens, or that no edit can help it to. */
type News = { url: string; files: string[] } | { hopeless: true };

/** Serves the config with the playground until a signal comes. */
export async function dev({ flags }: Invocation): Promise<number | void> {
  if (process.env[CHILD]) return await runServer(flags);
  const folder = dirname(findConfig(setting(flags, "config")));
  const patience = drainTime(flags) + EXIT_MS;
  const imported = new Set<string>();
  const { watch } = await import("chokidar");
  const watcher = watch(folder, {
    ignoreInitial: true,
    ignorePermissionErrors: true,
    ignored: (path, stats) =>
      !imported.has(path) &&
      (stats?.isFile()
        ? !SOURCE.test(basename(path))
        : relative(folder, path).split(sep).some((name) =>
          /^node_modules$|^\.(?!\.$|env$)/.test(name)
        )),
  }).on("error", report);
  await new Promise<void>((ready) => watcher.once("ready", ready));

  let server: ChildProcess | undefined;
  let port: string | undefined;
  let turn = Promise.resolve();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let finish!: (code: number) => void;
  const finished = new Promise<number>((resolve) => finish = resolve);

  const launch = (): void => {
    // Open tabs must find the new server where the old one was.
    const samePort = port && /^0+$/.test(setting(flags, "port") ?? "")
      ? ["--port", port]
      : [];
    const child = server = fork(process.argv[1], [
      ...process.argv.slice(2),
      ...samePort,
    ], {
      env: { ...process.env, [CHILD]: "1" },
    });
    let hopeless = false;
    child.on("error", report).on("message", (news: News) => {
      if ("hopeless" in news) return void (hopeless = port === undefined);
      port = new URL(news.url).port;
      const fresh = news.files.filter((file) => !imported.has(file));
      for (const file of fresh) imported.add(file);
      watcher.add(fresh);
    }).on("close", (code) => {
      if (server !== child) return;
      server = undefined;
      if (hopeless) finish(code ?? 1);
      else if (code !== 0) print("Waiting for a change\n", "dim");
    });
  };
  const retire = async (): Promise<void> => {
    const child = server;
    server = undefined;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    const exited = once(child, "exit");
    // Unlike a signal, this lets a process on Windows drain too.
    if (child.connected) child.disconnect();
    const stuck = setTimeout(() => child.kill("SIGKILL"), patience);
    await exited.finally(() => clearTimeout(stuck));
  };

  watcher.on("all", (event, path) => {
    if (event.endsWith("Dir")) return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      print(`${shown(path)} changed; reloading\n`, "dim");
      turn = turn.then(retire).then(launch);
    }, SETTLE_MS);
  });
  shutdownSignal().then(() => finish(0));
  launch();

  const code = await finished;
  await watcher.close();
  clearTimeout(timer);
  await turn.then(retire);
  return code;
}

async function runServer(flags: Flags): Promise<void> {
  // A tool may run the command too.
  delete process.env[CHILD];
  const tell = (news: News): Promise<unknown> =>
    new Promise((sent) => process.send!(news, sent));
  const dismissed = Promise.race([
    shutdownSignal(),
    process.connected ? once(process, "disconnect") : undefined,
  ]).then(() => {});
  const service = await Promise.race([start("dev", flags), dismissed])
    .catch(async (error) => {
      if (error instanceof UsageError || error instanceof AddressError) {
        await tell({ hopeless: true });
      }
      throw error;
    });
  if (!service) return;
  const files = service.files.filter((file) => !file.includes("node_modules"));
  await tell({ url: service.url!, files });
  print(service.summary);
  print(`Playground: ${service.url}/playground\n`, "bold");
  await dismissed;
  await service.close();
}
