/**
 * The playground's script and style sheet, bundled from `app/`. esbuild is only
 * a development dependency, so the npm build replaces this module with one that
 * holds the same export as a literal. Import it lazily, and add nothing else to it.
 * @module
 */

import { fileURLToPath } from "node:url";

const esbuild = await import(import.meta.resolve("esbuild"));

async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await esbuild.build({
    entryPoints: [fileURLToPath(new URL(entry, import.meta.url))],
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    write: false,
  });
  return outputFiles[0].text;
}

/** Each is safe inside its HTML element: esbuild escapes the closing tags. */
export const playgroundAssets: { script: string; style: string } = {
  script: await bundle("app/main.ts"),
  style: await bundle("app/styles/main.css"),
};

await esbuild.stop();
