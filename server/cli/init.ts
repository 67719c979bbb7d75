/**
 * `cognikit init`: makes a small project. It adds to `package.json` and
 * `.gitignore`, and changes nothing that is there.
 * @module
 */

import {
  appendFileSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { isObject } from "../../core/protocol/json.ts";
import { parseJson } from "../../core/providers/wire.ts";
import { CONFIG_NAMES, installedFor, shown } from "./load.ts";
import { manifest } from "./manifest_assets.ts";
import { problem } from "./problems.ts";
import { EXTRAS, IGNORED, SCRIPTS, SOURCES } from "./template.ts";
import { print } from "./terminal.ts";
import type { Invocation } from "./usage.ts";

/** npm has hoisted both from the package's own, and its lockfile fits these ranges. */
const DEV_DEPENDENCIES = { "@types/node": ">=20", jiti: manifest.jiti };

/** A link to nowhere counts, since writing would follow it. */
const exists = (path: string): boolean =>
  !!lstatSync(path, { throwIfNoEntry: false });
const textOf = (path: string): string | undefined =>
  exists(path) ? readFileSync(path, "utf8") : undefined;
const lineEndOf = (text: string): string =>
  text.includes("\r\n") ? "\r\n" : "\n";

/** Makes the project in the folder that the argument names, or in this one. */
export function init({ argument = "." }: Invocation): void {
  const folder = resolve(argument);
  const at = (name: string): string => join(folder, name);
  mkdirSync(folder, { recursive: true });
  const taken = [...Object.keys(SOURCES), ...CONFIG_NAMES].find((name) =>
    exists(at(name))
  );
  if (taken) {
    throw problem(
      `${shown(at(taken))} is already there, so nothing was written. ` +
        "Name a new folder: cognikit init <folder>",
    );
  }
  const before = textOf(at("package.json"));
  const { text, names } = withScripts(
    before ?? '{\n  "private": true,\n  "type": "module"\n}\n',
  );

  for (const [name, content] of Object.entries({ ...SOURCES, ...EXTRAS })) {
    const kept = exists(at(name));
    if (!kept) writeFileSync(at(name), content, { flag: "wx" });
    print(`  ${kept ? "kept    " : "made    "} ${name}\n`);
  }
  print(`  ${exists(at(".gitignore")) ? "added to" : "made    "} .gitignore\n`);
  ignore(at(".gitignore"));
  writeFileSync(at("package.json"), text);
  print(`  ${before ? "added to" : "made    "} package.json\n`);

  print("\nNext:\n", "bold");
  if (shown(folder) !== ".") print(`  cd ${shown(folder)}\n`);
  // No dependency on it is written, since the name may be someone else's on the registry.
  if (!installedFor(at("package.json"))) {
    print(`  npm install <the tarball or git URL of ${manifest.name}>\n`);
  }
  const steps = {
    dev: "the playground; it works with no key",
    chat: "the same agent in the terminal",
    test: "its test",
  };
  for (const [script, what] of Object.entries(steps)) {
    print(`  ${`npm run ${names[script]}`.padEnd(22)} # ${what}\n`);
  }
  print("\nWith pnpm or Yarn, install again first, for the test and types.");
  print("\nYour own tools go in agent.ts.\n");
}

function ignore(file: string): void {
  const text = textOf(file) ?? "";
  const bare = (line: string): string => line.trim().replace(/^\/|\/$/g, "");
  const present = text.split("\n").map(bare);
  const lines = IGNORED.filter((line) => !present.includes(bare(line)));
  if (lines.length && /[^\n]$/.test(text)) lines.unshift("");
  appendFileSync(file, lines.map((line) => line + lineEndOf(text)).join(""));
}

/** Adds the scripts to a manifest, in its own layout. A taken name gains `:agent`. */
function withScripts(
  original: string,
): { text: string; names: Record<string, string> } {
  const json = parseJson(original.trim());
  if (!isObject(json) || !isObject(json.scripts ?? {})) {
    throw problem(
      "package.json is not a valid manifest, so nothing was written. Correct it and try again.",
    );
  }
  const scripts = (json.scripts ??= {}) as Record<string, string>;
  const names: Record<string, string> = {};
  for (const [wanted, command] of Object.entries(SCRIPTS)) {
    let name = wanted;
    while ((scripts[name] ??= command) !== command) name += ":agent";
    names[wanted] = name;
  }
  for (const [name, range] of Object.entries(DEV_DEPENDENCIES)) {
    if (Object(json.dependencies)[name]) continue;
    Object(json.devDependencies ??= {})[name] ??= range;
  }
  const indent = /^[ \t]+(?=")/m.exec(original)?.[0] ?? 2;
  const text = `${JSON.stringify(json, null, indent)}\n`;
  return { text: text.replaceAll("\n", lineEndOf(original)), names };
}
