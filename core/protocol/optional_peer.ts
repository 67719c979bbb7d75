/**
 * Loads a package that users install only if they need it.
 * @module
 */

import { failure } from "./error.ts";

/**
 * Gives what `load` imports. The caller spells out the import, so that types and
 * bundlers can follow it: `importPeer("bullmq", () => import("bullmq"))`.
 *
 * @throws {CogitatorError} `UNIMPLEMENTED`, naming the package, if it is not installed.
 */
export async function importPeer<T>(
  name: string,
  load: () => Promise<T>,
): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const { code, message } = Object(cause);
    // An installed package can fail to load too, or miss a package of its own.
    const missing = /MODULE_NOT_FOUND$/.test(code) &&
      /["']([^"']*)/.exec(message)?.[1] === name;
    if (!missing) throw cause;
    throw failure(
      "UNIMPLEMENTED",
      `This feature needs the package ${name}. Install it: npm install ${name}`,
      { cause },
    );
  }
}
