// Imports each file named on the command line, one at a time, and waits for the
// event loop to empty after each. A process per sample would cost far more.
// The count of samples that have ended is kept in the file SAMPLES_ENDED names.

import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { setTimeout } from "node:timers";
import { pathToFileURL } from "node:url";

const PATIENCE_SECONDS = 90;
const files = process.argv.slice(2);
const folder = process.cwd();
let ended = -1;
let imported = true;

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

const watchdog = setTimeout(
  () => fail(`It was still running after ${PATIENCE_SECONDS} seconds.`),
  PATIENCE_SECONDS * 1000,
).unref();

function next() {
  if (!imported) fail("It awaits a promise that nothing will settle.");
  if (process.exitCode) fail(`It set the exit code to ${process.exitCode}.`);
  if (ended === files.length) return;
  writeFileSync(process.env.SAMPLES_ENDED, String(++ended));
  if (ended === files.length) return;
  imported = false;
  watchdog.refresh();
  process.chdir(mkdtempSync(join(folder, "sample-")));
  // A timer, because only a task brings the event loop back to life.
  setTimeout(() => {
    import(pathToFileURL(files[ended]).href).then(() => imported = true, fail);
  });
}

process.on("beforeExit", next);
