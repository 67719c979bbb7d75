/**
 * The playground's script and style sheet, bundled from `app/`. esbuild is only
 * a development dependency, so the npm build replaces this module with one that
 * holds the same export as a literal. Import it lazily, and add nothing else to it.
 * @module
 */

import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const app = join(dirname(fileURLToPath(import.meta.url)), "app");
const esbuild = await import(import.meta.resolve("esbuild"));

const { outputFiles: [script, style], metafile } = await esbuild.build({
  absWorkingDir: app,
  entryPoints: ["main.ts", "styles/main.css"],
  outdir: ".",
  outExtension: { ".css": ".min.css" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  metafile: true,
  write: false,
}).finally(() => esbuild.stop());

const packages = new Set(
  Object.keys(metafile.inputs)
    .flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []),
);

function licenseOf(folder: string): string {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} is bundled, and has no licence file.`);
  return `${basename(folder)}\n\n${readFileSync(join(folder, file), "utf8")}`;
}

/** `script` and `style` are safe inside their HTML elements: esbuild escapes the closing tags. */
export const playgroundAssets: Record<"script" | "style" | "licenses", string> =
  {
    script: script.text,
    style: style.text,
    licenses: [...packages].map((path) => licenseOf(join(app, path))).join(
      "\n",
    ),
  };
