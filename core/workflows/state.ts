/**
 * A run's state: frozen JSON, changed only between steps and in a fixed order.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { type JsonObject, MAX_JSON_DEPTH } from "../protocol/json.ts";
import { MAX_ID_LENGTH } from "../runs/check.ts";
import { lazyCopy } from "./lazy_copy.ts";
import type { Reducer } from "./node.ts";

/** A change to one key. With no value, it removes the key. */
export type Write = [key: string, value?: unknown];

/** Our own frozen copies, which can be shared rather than copied again. */
const frozen = new WeakSet<object>();

/** Set on a node's copy of the state, and so on any patch that spreads it. */
const SPREAD = Symbol("state");

/** A value that JSON would lose. Its message starts with the path to it. */
export class NotJson extends TypeError {}

/**
 * A frozen copy of a value, as it would read back from a store. So a resumed
 * run sees what an unbroken one does, and no node can change what another sees.
 * @throws {NotJson} With a message that starts with `path`.
 */
export function freeze<T>(value: T, path: string): T {
  try {
    return copy(value, 0) as T;
  } catch (error) {
    throw under(path, error);
  }
}

function copy(value: unknown, depth: number): unknown {
  switch (typeof value) {
    case "string":
    case "boolean":
    case "undefined":
      return value;
    case "number":
      if (Number.isFinite(value)) return value + 0; // Turns -0 into 0.
      throw new NotJson(` is ${value}`);
    case "object":
      break;
    default:
      throw new NotJson(` is a ${typeof value}`);
  }
  if (value === null || frozen.has(value)) return value;
  if (depth > MAX_JSON_DEPTH) {
    throw new NotJson(` is circular or over ${MAX_JSON_DEPTH} levels deep`);
  }
  const source = value as JsonObject;
  if (typeof source.toJSON === "function") {
    return copy(source.toJSON(), depth + 1);
  }
  let result: unknown[] | JsonObject;
  let key: string | number = 0;
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag !== "Array" && tag !== "Object") throw new NotJson(` is a ${tag}`);
  try {
    if (Array.isArray(value)) {
      result = new Array(value.length);
      for (let index = 0; index < value.length; key = ++index) {
        result[index] = copy(value[index], depth + 1) ?? null;
      }
    } else {
      result = {};
      for (key of Object.keys(source)) {
        put(result, key, copy(source[key], depth + 1));
      }
    }
  } catch (error) {
    // A circular value's path would have no end.
    throw depth < 8 ? under(`.${key}`, error) : error;
  }
  frozen.add(Object.freeze(result));
  return result;
}

function under(path: string, error: unknown): unknown {
  if (error instanceof NotJson) error.message = path + error.message;
  return error;
}

/** Sets an own key, `__proto__` too. `undefined` removes it. */
function put(target: JsonObject, key: string, value: unknown): void {
  if (value === undefined) delete target[key];
  else if (key !== "__proto__") target[key] = value;
  else {
    const flags = { enumerable: true, writable: true, configurable: true };
    Object.defineProperty(target, key, { value, ...flags });
  }
}

/** Reads an own key. */
function own(source: JsonObject, key: string): unknown {
  return Object.hasOwn(source, key) ? source[key] : undefined;
}

/** Past this many keys, a copy for every node would be most of a run's cost. */
const MAX_COPIED_KEYS = 1_000;

/** What leads back to an earlier state. Only that state's lazy copies keep it alive. */
interface Undo {
  /** The values that the next change replaced. */
  replaced: Map<string, unknown>;
  /** The same, for the state after that change. */
  next?: Undo;
}

/** The state of one run. */
export class State {
  /** Only {@link State.apply} changes it. */
  readonly values: JsonObject = {};
  readonly #reducers: ReadonlyMap<string, Reducer>;
  #size = 0;
  /** Set from the first lazy copy on. */
  #undo: Undo | undefined;

  /** Makes an empty state. */
  constructor(reducers: ReadonlyMap<string, Reducer>) {
    this.#reducers = reducers;
  }

  /** A shallow copy for a node, marked if {@link State.unclearKey} may need to know it. */
  lend(): JsonObject {
    for (const key of this.#reducers.keys()) {
      if (typeof own(this.values, key) === "object") continue;
      return this.copy({ [SPREAD]: true });
    }
    return this.copy();
  }

  /** A shallow copy, which later changes leave as it is. */
  copy(mark?: object): JsonObject {
    if (this.#size <= MAX_COPIED_KEYS) return { ...this.values, ...mark };
    const since = this.#undo ??= { replaced: new Map() };
    const read = (key: string): unknown => {
      for (let undo: Undo | undefined = since; undo; undo = undo.next) {
        if (undo.replaced.has(key)) return undo.replaced.get(key);
      }
      return own(this.values, key);
    };
    return lazyCopy({ ...mark }, read, (copy) => {
      const then = new Map<string, unknown>();
      for (let undo: Undo | undefined = since; undo; undo = undo.next) {
        for (const [key, value] of undo.replaced) {
          if (!then.has(key)) then.set(key, value);
        }
      }
      for (const key of Object.keys(this.values)) {
        put(copy, key, this.values[key]);
      }
      for (const [key, value] of then) put(copy, key, value);
    });
  }

  /**
   * The key, if any, of which a patch that spreads the state leaves it open
   * whether it is a change: `{ ...state }` and `{ ...state, sum: 1 }` can be equal.
   */
  unclearKey(patch: JsonObject): string | undefined {
    if (!(SPREAD in patch)) return undefined;
    for (const [key, reduce] of this.#reducers) {
      const value = own(patch, key);
      if (value === undefined || typeof value === "object") continue;
      if (value !== own(this.values, key)) continue;
      if (!same(reduce(value, value), value)) return key;
    }
  }

  /**
   * The writes that a patch makes. A value that was only handed back, as in
   * `{ ...state, total }`, is not one.
   * @throws {NotJson}
   */
  writesOf(patch: JsonObject): Write[] {
    const writes: Write[] = [];
    for (const key of Object.keys(patch)) {
      const value = patch[key];
      // Adding 1 to a sum of 1 is a change, so a reducer gets every plain value.
      const handedBack = value === own(this.values, key) &&
        (typeof value === "object" || !this.#reducers.has(key));
      if (handedBack) continue;
      if (key.length > MAX_ID_LENGTH) {
        throw new NotJson(`state has a key over ${MAX_ID_LENGTH} characters`);
      }
      writes.push(
        value === undefined ? [key] : [key, freeze(value, `state.${key}`)],
      );
    }
    return writes;
  }

  /**
   * Works out what a step's writes come to, in the order given, and changes nothing.
   * @throws {CogitatorError} If they give one key different values and it has no reducer.
   */
  combine(
    step: readonly { name: string; writes?: readonly Write[] }[],
  ): Map<string, unknown> {
    const changes = new Map<string, unknown>();
    for (const { name, writes } of step) {
      if (!writes) continue;
      for (const [key, value] of writes) {
        const reducer = this.#reducers.get(key);
        const before = own(this.values, key);
        const current = changes.has(key) ? changes.get(key) : before;
        if (reducer && value !== undefined && current !== undefined) {
          changes.set(key, reducer(current, value));
        } else if (reducer || !changes.has(key) || same(current, before)) {
          changes.set(key, value);
        } else if (!same(value, current) && !same(value, before)) {
          const first = step.find((it) => it.writes?.some(([k]) => k === key));
          throw conflict(key, first!.name, name);
        }
      }
    }
    for (const [key, value] of changes) {
      if (this.#reducers.has(key)) {
        changes.set(key, freeze(value, `The reducer's result for ${key}`));
      }
    }
    return changes;
  }

  /** Sets frozen values. */
  apply(changes: Iterable<readonly [key: string, value?: unknown]>): void {
    const undo = this.#undo;
    for (const [key, value] of changes) {
      const before = own(this.values, key);
      undo?.replaced.set(key, before);
      if (before === undefined) this.#size++;
      if (value === undefined) this.#size--;
      put(this.values, key, value);
    }
    if (undo) this.#undo = undo.next = { replaced: new Map() };
  }
}

function same(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}

function conflict(key: string, first: string, second: string): CogitatorError {
  const who = first === second
    ? `Two items of map "${first}"`
    : `Nodes "${first}" and "${second}" ran side by side and`;
  const quoted = JSON.stringify(key);
  return failure(
    "WORKFLOW_STEP_FAILED",
    `${who} set ${quoted} to different values. ` +
      `Give each its own key, or combine them with .reducer(${quoted}, fn).`,
  );
}
