/**
 * A module in a process of its own, whose exports are called from here.
 * @module
 */

import { type ChildProcess, fork } from "node:child_process";
import process from "node:process";

/** Only these reach a child, so no key, proxy or tracing setting of the caller's does. */
export const CHILD_ENV: Record<string, string | undefined> = {
  PATH: process.env.PATH,
  NODE_ENV: "production",
  MASTRA_TELEMETRY_DISABLED: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
};

/** One process. It takes one call at a time, and ends with its parent. */
export class Child implements AsyncDisposable {
  /** Whom it runs. */
  readonly name: string;
  readonly #process: ChildProcess;
  readonly #exit: Promise<unknown>;

  constructor(name: string, module: string) {
    this.name = name;
    const folder = process.env.BENCH_PROFILE;
    const profile = folder ? ["--cpu-prof", `--cpu-prof-dir=${folder}`] : [];
    this.#process = fork(new URL("host.ts", import.meta.url), [module], {
      env: CHILD_ENV,
      execArgv: ["--expose-gc", ...profile],
    });
    this.#exit = new Promise((resolve) => this.#process.on("exit", resolve));
  }

  /** Calls an export of the module. Arguments and result travel as JSON. */
  call<T = number>(method: string, ...args: unknown[]): Promise<T> {
    return new Promise((resolve, reject) => {
      const fail = (why: unknown) => reject(new Error(`${this.name}: ${why}`));
      this.#exit.then(() => fail("its process ended"));
      this.#process.once("message", (reply: { value: T; error?: string }) => {
        if (reply.error) fail(reply.error);
        else resolve(reply.value);
      });
      this.#process.send({ method, args }, (error) => error && fail(error));
    });
  }

  /** Ends the process, giving it time to write its profile. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#process.connected) this.#process.disconnect();
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), 10_000);
    await this.#exit;
    clearTimeout(timer);
  }
}

/**
 * Starts a process of `module` for each contender, and calls its `start`.
 * @param contenders From each one's name to the first argument of `start`.
 */
export function startAll(
  stack: AsyncDisposableStack,
  module: string,
  contenders: Record<string, string>,
  ...args: unknown[]
): Promise<Child[]> {
  return Promise.all(
    Object.entries(contenders).map(async ([name, id]) => {
      const child = stack.use(new Child(name, module));
      await child.call("start", id, ...args);
      return child;
    }),
  );
}
