/**
 * Starts the model's process.
 * @module
 */

import { Child } from "../harness/child.ts";
import type { Script } from "./server.ts";

/** A running model. */
export interface Model {
  /** Ends in `/v1`. */
  baseUrl: string;
  /** Sets how it answers. */
  play(script: Script): Promise<unknown>;
  /** How many replies are under way. */
  openReplies(): Promise<number>;
}

/** Starts a model, which `stack` stops. */
export async function startModel(stack: AsyncDisposableStack): Promise<Model> {
  const module = import.meta.resolve("./server.ts");
  const child = stack.use(new Child("The model", module));
  return {
    baseUrl: await child.call<string>("start"),
    play: (script) => child.call("play", script),
    openReplies: () => child.call("openReplies"),
  };
}
