/**
 * Finds the code samples in pages and in JSDoc, and runs them.
 * @module
 */

import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { read, ROOT } from "./repository.ts";

/** A fenced block that must run as a module. */
export interface Sample {
  /** Its file and line. */
  name: string;
  code: string;
}

/** The environment, less what would let a test reach a real provider. */
export const KEYLESS_ENV = Object.fromEntries(
  Object.entries(process.env)
    .filter(([name]) => !/_(API_KEY|BASE_URL)$/.test(name)),
);

/** Matches a fenced block: its indent, its fence, its info string and its text. */
export const FENCE = /^( *)(`{3,})(.*)\n([^]*?)^ *\2 *$/gm;

function samplesIn(file: string, text: string): Sample[] {
  return [...text.matchAll(FENCE)]
    .filter(([, , , info]) => /^(ts|js|typescript|javascript)\b/i.test(info))
    .filter(([, , , info]) => !/\bignore\b/.test(info))
    .map(({ 1: indent, 4: code, index }) => ({
      name: `${file}:${text.slice(0, index).split("\n").length}`,
      code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
    }));
}

/** The samples of a Markdown page. */
export function pageSamples(file: string): Sample[] {
  return samplesIn(file, read(file));
}

/** The samples in a module's JSDoc. As with `deno test --doc`, its exports are in scope. */
export function jsDocSamples(file: string): Sample[] {
  const source = read(file);
  const exported = new Set(source.match(
    /(?<=^export (?:async )?(?:function\*?|class|const) )\w+/gm,
  ));
  const comments = source.replace(/^(?: *\*(?!\/) ?(.*)|.*)$/gm, "$1");
  return samplesIn(file, comments).map(({ name, code }) => {
    const bound = code.match(/^import [^"]*|^(const|let|function) \w+/gm) ?? [];
    const taken = bound.join(" ").split(/\W+/);
    const names = [...exported].filter((name) => !taken.includes(name));
    const url = pathToFileURL(join(ROOT, file));
    return { name, code: `import { ${names} } from "${url}";\n${code}` };
  });
}

/**
 * Runs each file as a module, in an empty folder and with no provider's key.
 * One process runs them all; after a failure, another takes up the rest.
 *
 * @param command The runtime and its flags.
 * @returns For each file, why it failed, or `undefined` if it ended by itself.
 */
export function runSamples(
  [program, ...flags]: string[],
  files: string[],
): (string | undefined)[] {
  const cwd = mkdtempSync(join(tmpdir(), "cognikit-samples-"));
  const counter = join(cwd, "ended");
  const env = { ...KEYLESS_ENV, SAMPLES_ENDED: counter };
  const runner = join(ROOT, "tests/support/sample_runner.mjs");
  const failures: (string | undefined)[] = [];
  try {
    while (failures.length < files.length) {
      const rest = files.slice(failures.length);
      writeFileSync(counter, "0");
      const { stderr, error } = spawnSync(
        program,
        [...flags, runner, ...rest],
        { cwd, env, encoding: "utf8", stdio: ["ignore", "ignore", "pipe"] },
      );
      if (error) throw error;
      const ended = Number(readFileSync(counter, "utf8"));
      failures.push(...Array(ended).fill(undefined));
      if (ended < rest.length) failures.push(stderr || "It ended the process.");
    }
    return failures;
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
