/**
 * The second half of both npm builds. Given `esm/` and `types/` from a
 * compiler, it adds what Node loads, and fits the types to both module systems.
 * @module
 */

import fs from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { rollup } from "rollup";
import { inlineAssets } from "./inline_assets.mjs";
import { commands, entries, writeJson } from "./manifests.mjs";

/** Completes the folder `dist`. */
export async function assemble(dist) {
  await inlineAssets(dist);
  await bundleForNode(dist);
  shareTypes(join(dist, "types"));
}

// CommonJS has no top-level await. A command exports nothing, so all that
// follows its imports can go in an async function.
function allowAwaitIn(files) {
  return {
    name: "allow-await",
    transform(code, id) {
      if (!files.includes(id)) return;
      const { end } = this.parse(code).body
        .findLast(({ type }) => type === "ImportDeclaration");
      return `${code.slice(0, end)}\n(async () => {${code.slice(end)}\n})();`;
    },
  };
}

// These take longer to load than all of our own code, and a program that only
// streams a reply uses neither. Each name becomes a getter.
function requireOnFirstUse(packages) {
  const REQUIRE = /^const (\S+) = require\('(.+)'\);$/gm;
  return {
    name: "require-on-first-use",
    renderChunk: (code, { importedBindings }) =>
      code.replace(REQUIRE, (line, local, id) => {
        if (!packages.some((name) => `${id}/`.startsWith(`${name}/`))) {
          return line;
        }
        const load = `(${local}$loaded ??= require('${id}'))`;
        const getters = importedBindings[id]
          .map((name) => `get ${name}() { return ${load}.${name}; }`);
        return `let ${local}$loaded; const ${local} = { ${getters} };`;
      }),
  };
}

// One character outside ASCII makes Node decode a whole file the slow way, and
// keep it at two bytes a character.
const escapeUnicode = {
  name: "escape-unicode",
  renderChunk: (code) =>
    code.replace(
      /[\x80-\uffff]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
    ),
};

// Node spends its start-up finding and compiling files, so it gets a few big
// ones. Code that several entry points use is in one chunk, which they share.
async function bundleForNode(dist) {
  const compiled = (stem) => join(dist, "esm", `${stem}.js`);
  const bundle = await rollup({
    input: Object.fromEntries([
      ...entries.map(({ name, stem }) => [name, compiled(stem)]),
      ...commands.map(({ name, stem }) => [`bin/${name}`, compiled(stem)]),
    ]),
    external: (id) => !id.startsWith(".") && !isAbsolute(id),
    // TypeScript's helper for a computed `import()` looks at a top-level `this`.
    context: "globalThis",
    plugins: [
      allowAwaitIn(commands.map(({ stem }) => compiled(stem))),
      requireOnFirstUse(["@noble/hashes", "@cfworker/json-schema"]),
      escapeUnicode,
    ],
    onwarn(warning) {
      if (warning.code !== "CIRCULAR_DEPENDENCY") throw new Error(`${warning}`);
    },
  });
  const dir = join(dist, "node");
  const { output } = await bundle.write({
    dir,
    format: "cjs",
    exports: "named",
    interop: "auto",
    generatedCode: "es2015",
    externalLiveBindings: false,
    // Jest, by default, refuses `import()` in CommonJS.
    dynamicImportInCjs: false,
    hoistTransitiveImports: false,
    // The other entry points would cut what the root imports into twenty files.
    manualChunks: { core: [compiled("mod")] },
    entryFileNames: "[name].cjs",
    chunkFileNames: "shared-[hash].cjs",
  });
  await bundle.close();

  for (const { name } of entries) {
    const { exports } = output.find((it) => it.fileName === `${name}.cjs`);
    fs.writeFileSync(
      join(dir, `${name}.mjs`),
      `import entry from "./${basename(name)}.cjs";\n` +
        `export const { ${exports.join(", ")} } = entry;\n`,
    );
  }
  // Static files are big, so the ESM build borrows Node's copy of them.
  for (const { facadeModuleId: file, fileName, exports } of output) {
    if (!file?.endsWith("_assets.js")) continue;
    const chunk = relative(dirname(file), join(dir, fileName));
    const from = JSON.stringify(chunk.replaceAll("\\", "/"));
    fs.writeFileSync(file, `export { ${exports.join(", ")} } from ${from};\n`);
  }
  for (const { name } of commands) {
    const file = join(dir, "bin", `${name}.cjs`);
    const code = fs.readFileSync(file, "utf8").replace(/^#!.*\n/, "");
    fs.writeFileSync(file, `#!/usr/bin/env node\n${code}`);
    fs.chmodSync(file, 0o755);
  }
}

// One set of declarations, marked as CommonJS, serves both module systems: with
// two, a class with private members would not be assignable to its twin.
function shareTypes(types) {
  writeJson(join(types, "package.json"), { type: "commonjs" });
  for (const path of fs.readdirSync(types, { recursive: true })) {
    if (!path.endsWith(".d.ts")) continue;
    const text = fs.readFileSync(join(types, path), "utf8");
    fs.writeFileSync(
      join(types, path),
      text.replace(/((?:from |import\()"\.[^"]*)\.ts"/g, '$1.js"'),
    );
  }
  for (const { stem } of entries) {
    fs.writeFileSync(
      join(types, `${stem}.d.mts`),
      `export * from "./${basename(stem)}.js";\n`,
    );
  }
}
