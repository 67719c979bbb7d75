/**
 * Real Chromium for tests, and a way to run our code in it.
 * @module
 */

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import process from "node:process";
import * as esbuild from "esbuild";
import { toolPath } from "./tools.ts";

function findChromium(): string {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = process.env.CHROMIUM ??
    (process.env.PATH ?? "").split(delimiter)
      .flatMap((folder) => names.map((name) => join(folder, name)))
      .find((path) => existsSync(path));
  if (found) return found;
  throw new Error("Chromium is not on PATH. Install it, or set CHROMIUM.");
}

/**
 * Gives `use` a Playwright page in a fresh headless Chromium, and closes it
 * afterwards. An error that the page leaves uncaught fails the call.
 */
export async function withPage(use) {
  const { chromium } = createRequire(import.meta.url)(
    toolPath("playwright-core"),
  );
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  try {
    const page = await browser.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    const result = await use(page);
    if (errors.length) throw errors[0];
    return result;
  } finally {
    await browser.close();
  }
}

/** Bundles a module and all it imports into the text of one ES module for browsers. */
export async function bundle(
  file: string,
  options: esbuild.BuildOptions = {},
): Promise<string> {
  try {
    const { outputFiles } = await esbuild.build({
      entryPoints: [file],
      bundle: true,
      format: "esm",
      ...options,
      write: false,
    });
    return outputFiles[0].text;
  } finally {
    await esbuild.stop();
  }
}

/** Loads bundled `code` in the page, and gives the result of calling its export `name`. */
export function callInPage(page, code: string, name: string, ...args) {
  return page.evaluate(async ([code, name, args]) => {
    const blob = new Blob([code], { type: "text/javascript" });
    return (await import(URL.createObjectURL(blob)))[name](...args);
  }, [code, name, args]);
}
