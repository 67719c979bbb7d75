/**
 * The commands. They load as one, and only once one is to run, so that help is
 * quick and the build does not split the library into a chunk for each.
 * @module
 */

export { chat } from "./chat.ts";
export { demo } from "./demo.ts";
export { dev } from "./dev.ts";
export { init } from "./init.ts";
export { serve, worker } from "./serve.ts";
