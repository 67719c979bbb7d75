/**
 * Copies static files into the build. A module named `*_assets.ts` reads files
 * when it loads, and imports nothing of ours; here it is run once, and replaced
 * by its exports as JSON. So the files survive a user's bundler too.
 * @module
 */

import fs from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "./manifests.mjs";

/** Runs a compiled module as if it were still at `source`. */
function evaluate(code, source) {
  const url = JSON.stringify(pathToFileURL(source));
  const prelude = `
    import { createRequire as _createRequire } from "node:module";
    import { pathToFileURL as _toUrl } from "node:url";
    const _meta = {
      url: ${url},
      resolve: (name) => _toUrl(_createRequire(${url}).resolve(name)).href,
    };`;
  const module = prelude + code.replaceAll("import.meta", "_meta");
  return import(`data:text/javascript,${encodeURIComponent(module)}`);
}

/** Replaces every assets module under `dist/esm`. */
export async function inlineAssets(dist) {
  for (const path of fs.readdirSync(join(dist, "esm"), { recursive: true })) {
    if (!path.endsWith("_assets.js")) continue;
    const file = join(dist, "esm", path);
    const code = fs.readFileSync(file, "utf8");
    const lines = Object.entries(await evaluate(code, join(ROOT, path)))
      .map(([name, data]) => `export const ${name} = ${JSON.stringify(data)};`);
    fs.writeFileSync(file, lines.join("\n"));
  }
  // Swagger UI's licence asks for these beside any copy of it.
  for (
    const name of ["LICENSE", "NOTICE", "swagger-ui-bundle.js.LICENSE.txt"]
  ) {
    fs.cpSync(
      join(ROOT, "node_modules/swagger-ui-dist", name),
      join(dist, "licenses/swagger-ui", name),
    );
  }
}
