/**
 * Hears the request to shut down.
 * @module
 */

import process from "node:process";

/** npm passes on the Ctrl-C that the terminal has already sent, so one press can come twice. */
const ECHO_MS = 1_000;

/** Resolves at SIGINT or SIGTERM, to its exit code. A later one ends the process at once. */
export function shutdownSignal(): Promise<number> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const [signal, code] of [["SIGINT", 130], ["SIGTERM", 143]] as const) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        if (performance.now() - firstAt > ECHO_MS) process.exit(code);
        resolve(code);
      });
    }
  });
}
