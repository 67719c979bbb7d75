/**
 * The user's project that scripts/accept.ts has installed the package in.
 * @module
 */

import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { KEYLESS_ENV } from "./samples.ts";

function required(name: string, fix: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new Error(`${name} is not set. ${fix}`);
}

/** The project's folder. */
export const PROJECT: string = required(
  "TEST_PROJECT",
  "Run: deno task test:package",
);

/** The installed package's folder. */
export const INSTALLED: string = join(PROJECT, "node_modules/@cognikit/core");

/** The path of one major version of Node. */
export function node(major: 18 | 20 | 24): string {
  return required(`NODE_${major}`, `Set it to the path of Node ${major}.`);
}

/** Writes a file in the project, and gives its path. */
export function write(path: string, text: string): string {
  const file = join(PROJECT, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

/** Runs a program in the project, and gives its output. It must end by itself, with 0. */
export function run(program: string, ...args: string[]): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    cwd: PROJECT,
    env: KEYLESS_ENV,
    encoding: "utf8",
    timeout: 300_000,
  });
  if (status === 0) return stdout.trim();
  throw new Error(`${program} ${args.join(" ")}\n${error ?? stdout + stderr}`);
}

/** Makes an ES module load our package through `require`. */
export function requiring(code: string): string {
  return 'import { createRequire } from "node:module";\n' +
    "const require = createRequire(import.meta.url);\n" +
    code.replace(
      /^import (?:\* as (\w+)|(\{[^}]*\})) from ("@cognikit\/core[^"]*");/gm,
      (_, all, some, from) =>
        `const ${all ?? some.replaceAll(" as ", ": ")} = require(${from});`,
    );
}
