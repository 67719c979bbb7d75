/**
 * The caps on a run, their defaults and their checks.
 * @module
 */

import { type ErrorCode, failure } from "../protocol/error.ts";
import type { WorkflowCaps } from "./workflow.ts";

/** The caps of a run when neither its caller nor its workflow sets them. */
const DEFAULT_CAPS: Readonly<Required<WorkflowCaps>> = {
  maxConcurrency: 4,
  maxIterations: 100,
};

/** Refuses a value that is given but is not a whole number from `least` up. */
export function checkCount(
  value: number | undefined,
  name: string,
  least: number = 1,
  code: ErrorCode = "CONFIGURATION_ERROR",
): void {
  if (value === undefined || (Number.isInteger(value) && value >= least)) {
    return;
  }
  throw failure(
    code,
    `${name} must be an integer of ${least} or more, not ${String(value)}.`,
  );
}

/** Refuses caps that are given but are not positive integers. */
export function checkCaps(caps: WorkflowCaps, code: ErrorCode): void {
  checkCount(caps.maxConcurrency, "maxConcurrency", 1, code);
  checkCount(caps.maxIterations, "maxIterations", 1, code);
}

/** Takes each cap from the first of `choices` that sets it. */
export function chooseCaps(
  ...choices: (WorkflowCaps | undefined)[]
): Required<WorkflowCaps> {
  const first = (key: keyof WorkflowCaps): number =>
    choices.find((caps) => caps?.[key])?.[key] ?? DEFAULT_CAPS[key];
  return {
    maxConcurrency: first("maxConcurrency"),
    maxIterations: first("maxIterations"),
  };
}
