/**
 * Checks what a run is started with.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import { freeze, NotJson, State } from "./state.ts";
import type { AnyWorkflow } from "./workflow.ts";

/** Whether the workflow's `input` schema lists a key. */
export function declares({ input }: AnyWorkflow, key: string): boolean {
  return !!input && Object.hasOwn(input.json.properties as JsonObject, key);
}

/**
 * The state that a run starts from: the initial state, with `input` laid over
 * it. The keys that the workflow declares must fit its schema.
 * @throws {CogitatorError} `INVALID_INPUT`, naming the key.
 */
export async function startingState(
  workflow: AnyWorkflow,
  input: unknown,
): Promise<Map<string, unknown>> {
  if (!isObject(input)) {
    throw failure("INVALID_INPUT", "A workflow's input must be an object.");
  }
  const state = new Map<string, unknown>(Object.entries(workflow.initialState));
  try {
    let given = freeze(input, "input");
    if (workflow.input) {
      const { value, problem } = await workflow.input.check(Object.fromEntries(
        Object.entries(given).filter(([key]) => declares(workflow, key)),
      ));
      if (problem !== undefined) {
        throw failure("INVALID_INPUT", `The input is not valid: ${problem}`);
      }
      given = { ...given, ...value as JsonObject };
    }
    for (const [key, value] of new State(new Map()).writesOf(given)) {
      state.set(key, value);
    }
  } catch (error) {
    if (!(error instanceof NotJson)) throw error;
    throw failure("INVALID_INPUT", `The input must be JSON: ${error.message}.`);
  }
  return state;
}
