// Stated limits at their defaults, from just below and far above. Each probe
// has a process of its own, whose heap is far smaller than what it is offered.
import { execFile } from "node:child_process";
import process from "node:process";
import { promisify } from "node:util";

const HEAP_MB = 48;
/** Only ends a probe that hangs. */
const PATIENCE_MS = 300_000;

for (
  const name of [
    "backlog",
    "deadlines",
    "pieces",
    "sockets",
    "runs",
    "sizes",
    "streams",
  ]
) {
  const url = import.meta.resolve(`./limits/${name}.ts`);
  for (const does of Object.keys((await import(url)).probes)) {
    Deno.test(`within a small heap, ${does}`, async () => {
      await promisify(execFile)(process.execPath, [
        "eval",
        `--v8-flags=--max-old-space-size=${HEAP_MB}`,
        `import { probes } from "${url}";
        await probes[${JSON.stringify(does)}]();`,
      ], { timeout: PATIENCE_MS });
    });
  }
}
