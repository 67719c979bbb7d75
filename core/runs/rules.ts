/**
 * Small checks that compose into the check of a configuration.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { checkKeys } from "./check.ts";

/** Throws if `value` is wrong. `path` names it in the message. */
export type Rule = (value: unknown, path: string) => void;

/** Refuses the setting at `path`. */
export function refuse(path: string, fault: string): never {
  throw failure("CONFIGURATION_ERROR", `${path} ${fault}.`);
}

/** A value that passes `test`. */
export function rule(
  expected: string,
  test: (value: unknown) => boolean,
): Rule {
  return (value, path) => {
    if (test(value)) return;
    refuse(path, `must be ${expected}${butNot(value)}`);
  };
}

/** Shows a wrong value, unless it has no short form. */
function butNot(value: unknown): string {
  if (typeof value === "string") return `, not ${JSON.stringify(value)}`;
  const simple = [value].flat().every((each) => each !== Object(each));
  return simple && String(value) ? `, not ${String(value)}` : "";
}

/** A number that passes `test`. */
export function number(expected: string, test: (n: number) => boolean): Rule {
  return rule(expected, (value) => typeof value === "number" && test(value));
}

/** One of a few words. */
export function oneOf(...words: string[]): Rule {
  return rule(
    `one of ${words.join(", ")}`,
    (value) => words.includes(value as string),
  );
}

/** An array whose items pass `item`. */
export function listOf(item: Rule): Rule {
  return (value, path) => {
    rule("a list", Array.isArray)(value, path);
    for (const [i, each] of (value as unknown[]).entries()) {
      item(each, `${path}[${i}]`);
    }
  };
}

/** An object with any keys, whose values pass `entry`. */
export function recordOf(entry: Rule): Rule {
  return (value, path) => {
    rule("an object", isObject)(value, path);
    for (const [key, each] of Object.entries(value as object)) {
      entry(each, `${path}.${key}`);
    }
  };
}

/** An object with only these keys. */
export function shape(
  fields: Record<string, Rule>,
  ...required: string[]
): Rule {
  return (value, path) => {
    rule("an object", isObject)(value, path);
    checkKeys(value as object, Object.keys(fields), path);
    for (const [key, check] of Object.entries(fields)) {
      const field = (value as Record<string, unknown>)[key];
      if (field === undefined && !required.includes(key)) continue;
      check(field, `${path}.${key}`);
    }
  };
}

/** `true` or `false`. */
export const flag: Rule = /* @__PURE__ */ rule(
  "true or false",
  (value) => typeof value === "boolean",
);

/** A function. */
export const callback: Rule = /* @__PURE__ */ rule(
  "a function",
  (value) => typeof value === "function",
);

/** Refuses an option that is unknown or breaks its rule. `subject` names what took the options. */
export function checkRules(
  options: object,
  rules: Record<string, Rule>,
  subject: string,
): void {
  checkKeys(options, Object.keys(rules), subject);
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined) rules[name](value, `${subject}: ${name}`);
  }
}
