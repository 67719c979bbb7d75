/**
 * Child processes for tests that run on both Deno and Node.
 * @module
 */

import process from "node:process";

/** The arguments that make `process.execPath` run `code` as a module. */
export function evalArgs(code: string): string[] {
  return process.versions.deno
    ? ["eval", code]
    : ["--input-type=module", "--eval", code];
}
