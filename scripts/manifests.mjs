/**
 * Derives what the registries need from the one list of entry points, which is
 * in deno.json: `exports` go to JSR and npm, and `imports` that start with the
 * package's name go to npm alone.
 *
 * Run as a program, it brings package.json and jsr.json up to date.
 * @module
 */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

export const readJson = (path) =>
  JSON.parse(readFileSync(join(ROOT, path), "utf8"));

export const writeJson = (path, value) =>
  writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`);

const config = readJson("deno.json");

/**
 * Every entry point: its `subpath` in the package, its `source`, the `stem` of
 * its compiled files, and the `name` of its bundle for Node.
 */
export const entries = [
  ...Object.entries(config.exports),
  ...Object.entries(config.imports)
    .filter(([specifier]) => specifier.startsWith(`${config.name}/`))
    .map(([specifier, path]) => [specifier.replace(config.name, "."), path]),
].map(([subpath, source]) => ({
  subpath,
  source,
  stem: source.slice("./".length, -".ts".length),
  name: subpath.slice("./".length) || "index",
}));

/** The package's commands: `server/cli/main.ts` is `cognikit`. */
export const commands = [
  { name: "cognikit", source: "./server/cli/main.ts", stem: "server/cli/main" },
];

// Node's `import` gets a wrapper over the CommonJS build, so that a process
// which mixes it with `require` holds one copy of each class. Bundlers take
// `module` or `import`, which they can shake.
function conditions({ name, stem }) {
  const esm = `./dist/esm/${stem}.js`;
  return {
    types: {
      import: `./dist/types/${stem}.d.mts`,
      require: `./dist/types/${stem}.d.ts`,
    },
    module: esm,
    import: { node: `./dist/node/${name}.mjs`, default: esm },
    require: `./dist/node/${name}.cjs`,
  };
}

const mapOf = (list, toPair) =>
  list.length ? Object.fromEntries(list.map(toPair)) : undefined;

/** What package.json and jsr.json must hold. */
export function manifests() {
  const { name, version, license, exports, publish } = config;
  const npm = {
    ...readJson("package.json"),
    name,
    version,
    license,
    bin: mapOf(commands, ({ name }) => [name, `./dist/node/bin/${name}.cjs`]),
    exports: {
      ...mapOf(entries, (entry) => [entry.subpath, conditions(entry)]),
      "./package.json": "./package.json",
    },
    // For `moduleResolution: "node10"`, which does not read `exports`.
    typesVersions: {
      "*": mapOf(
        entries.filter(({ subpath }) => subpath !== "."),
        ({ name, stem }) => [name, [`./dist/types/${stem}.d.ts`]],
      ),
    },
  };
  return {
    "package.json": JSON.parse(JSON.stringify(npm)),
    "jsr.json": { name, version, license, exports, publish },
  };
}

if (import.meta.main) {
  for (const [file, value] of Object.entries(manifests())) {
    writeJson(join(ROOT, file), value);
  }
}
