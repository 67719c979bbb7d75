import assert from "node:assert/strict";
import { posix } from "node:path";
import * as esbuild from "esbuild";
import {
  importsOf,
  packageOf,
  read,
  sourceFiles,
} from "./support/repository.ts";

/** A folder imports only from itself and from those before it. */
const LAYERS = [
  "core/protocol/",
  "core/sse/",
  "core/providers/",
  "core/chat/",
  "core/machines/",
  "core/store/",
  "core/runs/",
  "core/agents/",
  "core/workflows/",
  "core/swarms/",
  "core/runtime/",
  "core/api/",
  "core/http/",
  "core/testing/",
  "server/transport/",
  "server/stores/",
  "server/queue/",
  "server/mcp/",
  "server/otel/",
  "server/playground/",
  "server/koa/",
  "server/websocket/",
  "server/cli/",
];

/** Files that only re-export, and so may gather names from later folders. */
const BARRELS = ["mod.ts", "server/koa/mod.ts"];

const HOST_GLOBALS = ["Deno", "Bun", "Buffer", "process", "require", "global"];

const files = sourceFiles();
const coreFiles = files.filter((file) => !file.startsWith("server/"));
const layerOf = (file) => LAYERS.findIndex((layer) => file.startsWith(layer));

/** Lists the imports of `among` for which `breaks(file, target)` holds. */
function offences(among, breaks) {
  return among.flatMap((file) =>
    importsOf(read(file)).filter((specifier) => {
      const local = specifier.startsWith(".");
      const target = local ? posix.join(file, "..", specifier) : specifier;
      return breaks(file, target, local);
    }).map((specifier) => `${file} imports ${specifier}`)
  );
}

/** The host's globals that `code` reads. A local name, a comment or a string is not one. */
async function hostGlobals(code) {
  const define = Object.fromEntries(HOST_GLOBALS.flatMap((name) => [
    [name, `HOST_GLOBAL_${name}`],
    [`globalThis.${name}`, `HOST_GLOBAL_${name}`],
  ]));
  const output = await esbuild.transform(code, { loader: "ts", define });
  return [...new Set(output.code.match(/(?<=HOST_GLOBAL_)\w+/g))];
}

Deno.test("every source file belongs to a layer", () => {
  const strays = files.filter((file) => file !== "mod.ts" && layerOf(file) < 0);
  assert.deepEqual(strays, []);
});

Deno.test("a folder imports only from the layers before it", () => {
  const found = offences(
    files.filter((file) => !BARRELS.includes(file)),
    (file, target, local) =>
      local && (!files.includes(target) || layerOf(target) < 0 ||
        layerOf(target) > layerOf(file)),
  );
  assert.deepEqual(found, []);
});

Deno.test("an entry point that gathers several layers only re-exports", () => {
  for (const file of BARRELS.filter((file) => files.includes(file))) {
    const rest = read(file)
      .replace(/\/\*[^]*?\*\/|\/\/.*|^export [^;=]* from "[^"]+";/gm, "");
    assert.equal(rest.trim(), "", file);
  }
});

Deno.test("the root entry and core/ import nothing from Node or server/", () => {
  const found = offences(
    coreFiles,
    (_, target) => /^(node:|server\/)/.test(target),
  );
  assert.deepEqual(found, []);
});

Deno.test("only core/machines imports xstate", () => {
  const found = offences(
    files.filter((file) => !file.startsWith("core/machines/")),
    (_, target) => packageOf(target) === "xstate",
  );
  assert.deepEqual(found, []);
});

Deno.test("the source imports only packages that users get or are told to install", () => {
  const { dependencies, peerDependencies } = JSON.parse(read("package.json"));
  const declared = Object.keys({ ...dependencies, ...peerDependencies });
  const found = offences(
    // The playground's page reaches users as a bundle, with its packages in it.
    files.filter((file) => !file.startsWith("server/playground/app/")),
    (_, target, local) =>
      !local && !target.startsWith("node:") &&
      !declared.includes(packageOf(target)),
  );
  assert.deepEqual(found, []);
});

Deno.test("core/ reads no global of Node, Deno or Bun, but process in env.ts", async () => {
  try {
    assert.deepEqual(
      await hostGlobals(`Deno.pid; (globalThis as T).process; "Buffer";`),
      ["Deno", "process"],
    );
    const found = [];
    for (const file of coreFiles) {
      for (const name of await hostGlobals(read(file))) {
        if (file === "core/runtime/env.ts" && name === "process") continue;
        found.push(`${file} reads ${name}`);
      }
    }
    assert.deepEqual(found, []);
  } finally {
    await esbuild.stop();
  }
});

Deno.test("the import scanner sees every form of import, and none in comments", () => {
  const code = [
    'import type {\n  A,\n} from "./a.ts";',
    'export * from "b";',
    'import "c";',
    'const d = await import("d");',
    ' * import e from "e"; import("e")',
    'export const f = "f";',
  ];
  assert.deepEqual(importsOf(code.join("\n")), ["./a.ts", "b", "c", "d"]);
});
