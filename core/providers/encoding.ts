/**
 * What the request encoders of all formats share.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { ChatRequest, ReasoningOptions } from "../protocol/request.ts";

/** Refuses a request before it is sent. `what` names the option. */
export function refuse(what: string, why: string): never {
  throw failure("INVALID_INPUT", `Cannot send ${what}: ${why}.`);
}

/** Refuses each of the options that is set to a value with any effect. */
export function refuseOptions(
  request: ChatRequest,
  names: readonly (keyof ChatRequest)[] = [],
): void {
  for (const name of names) {
    const value = name === "stop" ? stopList(request) : request[name];
    if (name === "n" ? +value! > 1 : name === "seed" ? value != null : value) {
      refuse(name, "this API has no such option; leave it out");
    }
  }
}

/** Gives `stop` as a list, or nothing if it is empty. */
export function stopList({ stop }: ChatRequest): string[] | undefined {
  return stop?.length ? [stop].flat() : undefined;
}

/** Gives the effort, for an API that takes no budget in tokens. */
export function effortOnly({ reasoning }: ChatRequest): string | undefined {
  if (reasoning?.budgetTokens != null && !reasoning.effort) {
    refuse("reasoning.budgetTokens", "this API takes reasoning.effort");
  }
  return reasoning?.effort;
}

/** Tokens of thinking for each effort, for models that take only a budget. */
export const BUDGETS: Record<Required<ReasoningOptions>["effort"], number> = {
  none: 0,
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16384,
  xhigh: 24576,
  max: 24576,
};

/** The schema of a tool that has no arguments. */
export const NO_PARAMETERS = { type: "object", properties: {} };

/** What Gemini takes in place of a signature on a call that another model made. */
export const NO_SIGNATURE = "skip_thought_signature_validator";

/** Whether the model is one of OpenAI's that reason. */
export function isOpenAIReasoner(model: string = ""): boolean {
  return /^(o\d|gpt-([5-9]|\d\d(?!-turbo)))/.test(model);
}

/** Gives `object` if any of its fields is set. */
export function ifAny<T extends object>(object: T): T | undefined {
  return Object.values(object).some((v) => v !== undefined)
    ? object
    : undefined;
}

/**
 * Replaces lone surrogates, such as half an emoji left by `slice()`, in a
 * string or JSON value. Providers answer them with "invalid JSON".
 */
export function wellFormed<T>(value: T): T {
  if (typeof value === "string") {
    return value.replace(/\p{Cs}/gu, "\ufffd") as T;
  }
  // JSON.stringify() escapes a surrogate only when it is alone.
  const json = JSON.stringify(value);
  return json?.includes("\\ud")
    ? JSON.parse(json.replace(/(\\\\)|\\ud.../g, (_, kept) => kept ?? "\ufffd"))
    : value;
}
