/**
 * A copy of an object that is not made while it is only read key by key.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";

/** Node's and Deno's consoles look past a proxy, at its target. */
const INSPECT = Symbol.for("nodejs.util.inspect.custom");
const FILLING_TRAPS = [
  "ownKeys",
  "getOwnPropertyDescriptor",
  "set",
  "defineProperty",
  "deleteProperty",
  "preventExtensions",
] as const;

/**
 * Stands for `target` as `fill` would leave it. Listing or changing its keys calls `fill`, once.
 * @param read Gives the value that `fill` would put under a key.
 */
export function lazyCopy(
  target: JsonObject,
  read: (key: string) => unknown,
  fill: (target: JsonObject) => void,
): JsonObject {
  const peek = (key: string | symbol): unknown =>
    typeof key === "string" ? read(key) : undefined;
  const traps: ProxyHandler<JsonObject> = {
    get(_, key) {
      const value = peek(key);
      return value === undefined ? Reflect.get(target, key) : value;
    },
    has: (_, key) => peek(key) !== undefined || key in target,
  };
  const filled = (): JsonObject => {
    for (const name in traps) Reflect.deleteProperty(traps, name);
    Reflect.deleteProperty(target, INSPECT);
    fill(target);
    return target;
  };
  for (const name of FILLING_TRAPS) {
    traps[name] = (_: object, ...rest: unknown[]) =>
      Reflect.apply(Reflect[name], undefined, [filled(), ...rest]);
  }
  return new Proxy(Object.assign(target, { [INSPECT]: filled }), traps);
}
