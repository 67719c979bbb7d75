/**
 * Installs the package in an empty folder, as a user would, and runs
 * tests/packaging and tests/runtimes on what arrived.
 *
 * Usage: `deno task test:package [package]`, where `package` is a tarball, a
 * git URL, or a folder to pack. By default it packs this repository.
 * @module
 */

import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { readJson, ROOT, writeJson } from "./manifests.mjs";

const scratch = fs.mkdtempSync(join(tmpdir(), "cognikit-accept-"));
const project = join(scratch, "project");

function npm(cwd: string, ...args: string[]): void {
  const quiet = ["--no-audit", "--no-fund", "--loglevel=error"];
  execFileSync("npm", [...args, ...quiet], { cwd, stdio: "inherit" });
}

function installable(given: string): string {
  if (!fs.existsSync(given)) return given;
  if (!fs.statSync(given).isDirectory()) return resolve(given);
  npm(given, "pack", "--pack-destination", scratch);
  return join(scratch, fs.readdirSync(scratch)[0]);
}

try {
  const spec = installable(process.argv[2] ?? ROOT);
  fs.mkdirSync(project);
  writeJson(join(project, "package.json"), { private: true });
  npm(project, "install", spec);

  const { packages } = JSON.parse(
    fs.readFileSync(join(project, "package-lock.json"), "utf8"),
  );
  const count = Object.keys(packages)
    .filter((path) => path && fs.existsSync(join(project, path))).length;
  const bytes = fs.readdirSync(project, { recursive: true, encoding: "utf8" })
    .map((path) => fs.lstatSync(join(project, path)))
    .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
  console.log(`Installed ${count} packages, ${(bytes / 1e6).toFixed(1)} MB.`);

  // The tests of a default install read this, which is from before the extras.
  writeJson(join(project, "default-install.json"), packages);
  npm(
    project,
    "install",
    `zod@${readJson("package.json").devDependencies.zod}`,
  );

  process.exitCode = spawnSync(
    process.execPath,
    ["test", "-A", "--no-check", "tests/packaging", "tests/runtimes"],
    {
      cwd: ROOT,
      env: { ...process.env, TEST_PROJECT: project },
      stdio: "inherit",
    },
  ).status ?? 1;
} finally {
  fs.rmSync(scratch, { recursive: true });
}
