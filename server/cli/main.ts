/**
 * The `cognikit` command.
 * @module
 */

import process from "node:process";
import { manifest } from "./manifest_assets.ts";
import { report, UsageError } from "./problems.ts";
import { exit, print } from "./terminal.ts";
import { help, parseCommand } from "./usage.ts";

async function main(args: string[]): Promise<number | void> {
  const [first = "help", ...rest] = args;
  if (/^(-v|--version)$/.test(first)) return print(`${manifest.version}\n`);
  if (/^(help|-h|--help)$/.test(first)) {
    return print(help(rest.length ? parseCommand(rest).name : undefined));
  }
  const invocation = parseCommand(args);
  if (invocation.flags.help) return print(help(invocation.name));
  const commands = await import("./commands.ts");
  return await commands[invocation.name](invocation);
}

// A reader that has left, such as `head`, must not take a server down with it.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", () => {});
}

// With nothing left to wait for, Node would exit with 0 and not a word.
process.once("beforeExit", () => {
  report(
    "The config awaits a promise that never settles. Look at its top-level awaits.",
  );
  process.exit(1);
});

await exit(
  await main(process.argv.slice(2)).catch((error) => {
    report(error);
    return error instanceof UsageError ? 2 : 1;
  }) ?? 0,
);
