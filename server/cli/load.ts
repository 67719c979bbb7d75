/**
 * Finds and loads a project's `.env` and config module.
 * @module
 */

import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { CogitatorError } from "../../core/protocol/error.ts";
import { isObject } from "../../core/protocol/json.ts";
import type { Config } from "./config.ts";
import { manifest } from "./manifest_assets.ts";
import { problem, wordsOf } from "./problems.ts";

/** What a config module may be called, in the order that they are tried. */
export const CONFIG_NAMES: string[] = ["ts", "mts", "js", "mjs", "cjs"]
  .map((extension) => `cognikit.config.${extension}`);

const isFile = (path: string): boolean =>
  existsSync(path) && statSync(path).isFile();

/** Gives a path as the user would type it. */
export function shown(path: string): string {
  const near = relative(process.cwd(), path);
  return near.startsWith("..") ? path : near || ".";
}

/** Gives the full path of the config module. `given` may be its folder. */
export function findConfig(given = "."): string {
  const file = [given, ...CONFIG_NAMES.map((name) => join(given, name))]
    .find(isFile);
  if (file) return resolve(file);
  throw problem(
    `There is no ${
      existsSync(given) ? join(given, CONFIG_NAMES[0]) : given
    }. ` +
      "Make a project with cognikit init, or name a config with --config.",
  );
}

/** Sets the variables of a folder's `.env` that are not set already. */
export async function loadEnv(folder: string): Promise<void> {
  const file = join(folder, ".env");
  // Python's virtual environments are often folders of this name.
  if (!isFile(file)) return;
  const text = readFileSync(file, "utf8");
  if (text.includes("\0")) {
    throw problem(`${shown(file)} is not UTF-8 text. Save it as UTF-8.`);
  }
  // Its `config()` would print a notice, and take orders from DOTENV_* variables.
  const { default: dotenv } = await import("dotenv");
  for (const [name, value] of Object.entries(dotenv.parse(text))) {
    process.env[name] ??= value;
  }
}

/** The folder of the copy of this package that a module at `file` would import. */
export function installedFor(file: string): string | undefined {
  try {
    const found = createRequire(file).resolve(`${manifest.name}/package.json`);
    return realpathSync(dirname(found));
  } catch {
    return undefined;
  }
}

/** Gives a config the very modules that the command runs on, each when it is first imported. */
const OWN_MODULES = new Proxy({}, {
  has: (_, id) => `${String(id)}/`.startsWith(`${manifest.name}/`),
  get: (_, id) => import(String(id)),
});

/**
 * Loads the `.env` beside a config module, and then the module.
 * @returns Its default export, and the files that went into it.
 */
export async function loadConfig(
  file: string,
): Promise<{ config: Config; files: string[] }> {
  // The project's JavaScript files and packages import its own copy, whatever we do.
  const theirs = installedFor(file);
  if (theirs && theirs !== installedFor(fileURLToPath(import.meta.url))) {
    throw problem(
      `This project has its own copy of ${manifest.name}. Run that one: npx cognikit`,
    );
  }
  await loadEnv(dirname(file));
  const { createJiti } = await import("jiti");
  const jiti = createJiti(file, {
    virtualModules: OWN_MODULES,
    // Its cache may be in the machine's temporary folder, where others can read and plant code.
    fsCache: false,
    tryNative: false,
  });
  const config = await jiti.import<{ default?: unknown }>(file).then(
    (module) => module.default,
    (error) => Promise.reject(brokenConfig(file, error)),
  );
  const { agents, workflows, swarms } = Object(config);
  if (
    isObject(config) &&
    Object.keys({ ...agents, ...workflows, ...swarms }).length
  ) {
    return { config: config as Config, files: Object.keys(jiti.cache) };
  }
  throw problem(
    `${shown(file)} exports no agents, workflows or swarms. ` +
      "End it with: export default { agents: { support } }",
  );
}

function brokenConfig(file: string, error: unknown): CogitatorError {
  const { message = error, stack = "", name } = Object(error);
  const folder = dirname(file);
  // The nearest place in the project's own code. A syntax error has it in its message.
  const place = `${message}\n${stack}`.split("\n")
    .filter((line) => line.includes(folder) && !line.includes("node_modules"))
    .map((line) =>
      /^.+?:\d+(?=:\d)/.exec(line.slice(line.indexOf(folder)))?.[0]
    )
    .find(Boolean) ?? file;
  const words = wordsOf(String(message).split("\n")[0]);
  const missing = /^Cannot find (module|package) ['"][^./]/.test(words);
  const fix = missing
    ? " Install it, or correct the import."
    : CogitatorError.isCogitatorError(error)
    ? ""
    : " Correct that and try again.";
  const kind = /^\w+Error$/.test(name) && fix ? `${name}: ` : "";
  return problem(`Cannot load ${shown(place)}: ${kind}${words}${fix}`);
}
