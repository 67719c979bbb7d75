/**
 * Finds the operation for a path, as `@koa/router` would.
 * @module
 */

import type { Operation } from "../api/operation.ts";
import { percentDecode } from "../protocol/percent.ts";

/** The operations that share one path. */
export interface Route {
  /** Each has a different method. */
  operations: Operation[];
  /** The path's parameters, decoded. */
  params: Record<string, string>;
}

/** Makes a matcher that ignores letter case and a trailing slash. */
export function routeMatcher(
  byPath: Map<string, Operation[]>,
  basePath: string,
): (path: string) => Route | undefined {
  const literal = (text: string): string =>
    text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const routes = Array.from(byPath, ([path, operations]) => {
    const source = literal(path).replace(/:(\w+)/g, "(?<$1>[^/]+)");
    const pattern = new RegExp(`^${literal(basePath)}${source}/?$`, "i");
    return { pattern, operations };
  });
  return (path) => {
    for (const { pattern, operations } of routes) {
      const match = pattern.exec(path);
      if (!match) continue;
      const params: Route["params"] = {};
      for (const name in match.groups) {
        params[name] = percentDecode(match.groups[name]);
      }
      return { operations, params };
    }
  };
}
