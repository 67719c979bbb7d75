/**
 * `cognikit chat` with piped input, as the measured process.
 * @module
 */

import { fork } from "node:child_process";
import { on, once } from "node:events";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CHILD_ENV } from "../harness/child.ts";
import type { Said } from "./case.ts";
import type { Setting } from "./subject.ts";

/** Starts a conversation, which `stack` ends. */
export function startChat(stack: AsyncDisposableStack, setting: Setting) {
  // Under bench/, the command would find the built copy that the other benchmarks install.
  const folder = stack.use(mkdtempDisposableSync(join(tmpdir(), "cognikit-")));
  const config = join(folder.path, "cognikit.config.mjs");
  const real = JSON.stringify(import.meta.resolve("./cli_config.mjs"));
  writeFileSync(config, `export { default } from ${real};`);
  const child = fork(
    new URL("../../server/cli/main.ts", import.meta.url),
    ["chat", "--config", config, "--database", setting.address],
    {
      env: { ...CHILD_ENV, SETTING: JSON.stringify(setting) },
      stdio: ["pipe", "pipe", "inherit", "ipc"],
    },
  );
  const exit = once(child, "exit");
  stack.defer(async () => void (child.stdin!.end(), await exit));
  const output = on(child.stdout!.setEncoding("utf8"), "data", {
    close: ["end"],
  });
  /** What is printed before the next prompt. */
  async function printed(): Promise<string> {
    const parts: string[] = [];
    while (!/(^|\n)> $/.test(parts.at(-1) ?? "")) {
      const { done, value } = await output.next();
      if (done) throw new Error("cognikit chat ended.");
      parts.push(value[0]);
    }
    return parts.join("");
  }
  return {
    ready: printed(),
    async call<T>(method: string): Promise<T> {
      child.send(method);
      return (await once(child, "message"))[0];
    },
    /** @returns The last line of the answer. */
    async run({ text }: Said): Promise<string> {
      child.stdin!.write(`${text}\n`);
      return (await printed()).slice(0, -2).trimEnd().split("\n").at(-1)!;
    },
  };
}
