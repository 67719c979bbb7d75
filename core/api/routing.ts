/**
 * What every HTTP view answers about paths.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import type { Operation, Reply } from "./operation.ts";

/** Groups operations by their path. */
export function byPath(
  operations: readonly Operation[],
): Map<string, Operation[]> {
  const paths = new Map<string, Operation[]>();
  for (const operation of operations) {
    paths.set(operation.path, [...paths.get(operation.path) ?? [], operation]);
  }
  return paths;
}

/** The answer to `OPTIONS` on the path that these operations share. */
export function optionsReply(operations: readonly Operation[]): Reply {
  const methods = operations.flatMap(({ method }) =>
    method === "GET" ? [method, "HEAD"] : method
  );
  return {
    status: 204,
    headers: { allow: [...methods, "OPTIONS"].join(", ") },
  };
}

/** The refusal of a path, or a method, that nothing serves. */
export function noSuchRoute(): CogitatorError {
  return failure("NOT_FOUND", "Not found");
}
