/**
 * The repository's own files, for the tests that check them.
 * @module
 */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The repository's folder. */
export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));

/** Reads a file, given its path from the root. */
export function read(path: string): string {
  return readFileSync(join(ROOT, path), "utf8");
}

function filesIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .map((path) => `${folder}/${path.replaceAll("\\", "/")}`).sort();
}

/** Every module of the product: no `x_test.ts`, and no `_testing.ts` that tests share. */
export function sourceFiles(): string[] {
  return ["mod.ts", ...filesIn("core"), ...filesIn("server")]
    .filter((path) => /(?<!_test|_testing)\.ts$/.test(path));
}

/** Every page of the manual. */
export function docFiles(): string[] {
  return ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", ...filesIn("docs")]
    .filter((path) => path.endsWith(".md") && existsSync(join(ROOT, path)));
}

const IMPORT =
  /^(?:import|export)\b[^;"'=(]*?\bfrom ["']([^"']+)["']|^import ["']([^"']+)["']|^(?!\s*(?:\/?\*|\/\/)).*\bimport\(\s*["']([^"']+)["']/gm;

/** What a formatted module imports, types and dynamic imports included. */
export function importsOf(code: string): string[] {
  return [...code.matchAll(IMPORT)].map((m) => m[1] ?? m[2] ?? m[3]);
}

/** The npm package that a bare specifier names. */
export function packageOf(specifier: string): string {
  return specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
}
