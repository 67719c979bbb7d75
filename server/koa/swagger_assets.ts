/**
 * The text of Swagger UI's two files. `swagger-ui-dist` is only a development
 * dependency, so the npm build replaces this module with one that holds the
 * same export as a literal. Import it lazily, and add nothing else to it.
 * @module
 */

import { readFileSync } from "node:fs";

function read(name: string): string {
  const url = import.meta.resolve(`swagger-ui-dist/${name}`);
  return readFileSync(new URL(url), "utf8");
}

/** Each file's text, by its name. */
export const swaggerAssets: Record<string, string> = {
  "swagger-ui-bundle.js": read("swagger-ui-bundle.js"),
  "swagger-ui.css": read("swagger-ui.css"),
};
