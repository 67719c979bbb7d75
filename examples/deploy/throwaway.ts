/**
 * Throwaway servers on free loopback ports, whose data goes when they stop.
 * @module
 */

import {
  type ChildProcess,
  execFileSync,
  spawn,
  type SpawnOptions,
} from "node:child_process";
import fs from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import process from "node:process";

/** A running server. */
export interface Service {
  /** How to connect. It stays the same across restarts. */
  readonly url: string;
  /** Crashes the server, keeping its data. */
  crash(): Promise<void>;
  /** Crashes the server if it is up, and starts it on the same port and data. */
  restart(): Promise<void>;
  /** Ends the server and deletes its data. */
  stop(): Promise<void>;
}

/**
 * Starts PostgreSQL, with its default durability.
 * @param settings Server settings, such as `{ max_connections: 200 }`.
 * @param detached Keeps Ctrl-C from it, for a caller that stops it in its own time.
 */
export function startPostgres(
  settings: Record<string, string | number> = {},
  { detached = false }: { detached?: boolean } = {},
): Promise<Service> {
  return startService({
    program: "postgres",
    detached,
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
    ready: "ready to accept connections",
    // Unlike SIGKILL, this takes the backends and the shared memory with it.
    crashSignal: "SIGQUIT",
    prepare(folder, port) {
      const data = join(folder, "data");
      const flags = "-U postgres -A trust -E UTF8 --no-locale --no-sync";
      execFileSync(find("initdb"), ["-D", data, ...flags.split(" ")], {
        ...unprivileged(folder),
        stdio: "pipe",
      });
      const all = {
        port,
        listen_addresses: "127.0.0.1",
        unix_socket_directories: "",
        ...settings,
      };
      return [
        "-D",
        data,
        ...Object.entries(all).map(([k, v]) => `--${k}=${v}`),
      ];
    },
  });
}

/** How to start one kind of server. */
export interface Recipe {
  program: string;
  detached?: boolean;
  url(port: number): string;
  /** What the server logs once it is up. */
  ready: string;
  crashSignal: NodeJS.Signals;
  /** Fills the folder, and gives the server's arguments. */
  prepare(folder: string, port: number): string[];
}

/** Starts a server on a free port, with a folder of its own. */
export async function startService(recipe: Recipe): Promise<Service> {
  const program = find(recipe.program);
  const port = await freePort();
  const folder = fs.mkdtempSync(join(tmpdir(), `cognikit-${recipe.program}-`));
  const options = { ...unprivileged(folder), detached: recipe.detached };
  if (options.uid) fs.chownSync(folder, options.uid, options.gid!);

  let args: string[];
  let child: ChildProcess | undefined;
  let closed: Promise<unknown> | undefined;
  const kill = () => child?.kill(recipe.crashSignal);
  const service: Service = {
    url: recipe.url(port),
    async crash() {
      kill();
      child = undefined;
      await closed;
    },
    async restart() {
      await service.crash();
      child = spawn(program, args, { ...options, stdio: "pipe" });
      closed = new Promise((resolve) => child!.on("close", resolve));
      await logged(child, recipe);
    },
    async stop() {
      await service.crash();
      process.off("exit", kill);
      fs.rmSync(folder, { recursive: true, force: true });
    },
  };

  process.on("exit", kill);
  try {
    args = recipe.prepare(folder, port);
    await service.restart();
    return service;
  } catch (error) {
    await service.stop();
    throw error;
  }
}

function logged(child: ChildProcess, recipe: Recipe): Promise<void> {
  return new Promise((resolve, reject) => {
    let log = "";
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.setEncoding("utf8").on("data", (text) => {
        if (log.includes(recipe.ready)) return;
        if ((log += text).includes(recipe.ready)) resolve();
      });
    }
    child.on("error", reject).on("close", () => {
      reject(new Error(`${recipe.program} did not start:\n${log}`));
    });
  });
}

/** PostgreSQL and PgBouncer refuse to run as root. */
function unprivileged(cwd: string): Pick<SpawnOptions, "cwd" | "uid" | "gid"> {
  const nobody = 65_534;
  return process.getuid?.() === 0 ? { cwd, uid: nobody, gid: nobody } : { cwd };
}

function find(program: string): string {
  const debian = "/usr/lib/postgresql";
  const versions = fs.existsSync(debian) ? fs.readdirSync(debian) : [];
  const path = [
    ...(process.env.PATH ?? "").split(delimiter),
    ...versions.sort((a, b) => +b - +a).map((v) => join(debian, v, "bin")),
    "/usr/sbin",
  ].map((folder) => join(folder, program)).find((file) => fs.existsSync(file));
  if (path) return path;
  throw new Error(
    `Cannot find ${program}. Put it on PATH, or on Debian run: ` +
      `apt-get install ${
        /^(postgres|initdb)$/.test(program) ? "postgresql" : program
      }`,
  );
}

async function freePort(): Promise<number> {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}
