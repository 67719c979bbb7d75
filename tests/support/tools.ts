/**
 * The heavy tools that `deno task tools` installs in tests/tools.
 * @module
 */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./repository.ts";

/** The path of a file under the tools' `node_modules`. */
export function toolPath(path: string): string {
  const file = join(ROOT, "tests/tools/node_modules", path);
  if (existsSync(file)) return file;
  throw new Error(`${path} is not installed. Run: deno task tools`);
}
