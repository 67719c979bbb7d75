/**
 * The source files of a new project. The build copies them in.
 * @module
 */

import { readFileSync } from "node:fs";

/** Each file's text, by its name in the project. */
export const sourceFiles: Record<string, string> = Object.fromEntries(
  ["cognikit.config.ts", "agent.ts", "model.ts", "agent.test.ts"].map((
    name,
  ) => [
    name,
    readFileSync(new URL(`./template/${name}.txt`, import.meta.url), "utf8"),
  ]),
);
