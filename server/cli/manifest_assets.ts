/**
 * What the command needs of the package's manifest. The build copies it in.
 * @module
 */

import { readFileSync } from "node:fs";

const { name, version, dependencies } = JSON.parse(
  readFileSync(new URL("../../package.json", import.meta.url), "utf8"),
);

/** The package's name and version, and the range of jiti that it uses. */
export const manifest: { name: string; version: string; jiti: string } = {
  name,
  version,
  jiti: dependencies.jiti,
};
