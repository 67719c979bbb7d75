/**
 * What the limit probes share.
 * @module
 */

import { mock } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { scriptedModel } from "../../../core/testing/mod.ts";

/** Stops this process's clocks. Gives a function that moves them on, and lets due work finish. */
export function stopClock() {
  mock.timers.enable({
    apis: ["setTimeout", "setInterval", "Date"],
    now: 1e12,
  });
  performance.now = () => Date.now() - 1e12;
  return async function pass(ms) {
    for (let i = 0; i < 20; i++) await turn();
    for (; ms > 0; ms -= 1_000) {
      mock.timers.tick(Math.min(ms, 1_000));
      await turn();
    }
    for (let i = 0; i < 20; i++) await turn();
  };
}

/** Gives an object whose `end` becomes the work's error code, or "done". */
export function watch(work) {
  const state = { end: undefined, message: "" };
  work.then(
    () => state.end = "done",
    ({ code, message }) => Object.assign(state, { end: code, message }),
  );
  return state;
}

/** A scripted model that counts its `calls` and keeps only the `latest`. */
export function forgetful(reply) {
  const model = scriptedModel((request) => {
    model.requests.length = 0;
    model.latest = request;
    return reply(request, ++model.calls);
  });
  return Object.assign(model, { calls: 0 });
}

/** Waits, with no timer, until `holds()`. */
export async function until(holds) {
  while (!holds()) await turn();
}
