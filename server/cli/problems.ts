/**
 * Tells a failure in one line, with its cause and its fix.
 * @module
 */

import { inspect } from "node:util";
import { errorText } from "../../core/protocol/causes.ts";
import { CogitatorError, failure } from "../../core/protocol/error.ts";
import type { Logger } from "../../core/runs/logger.ts";
import { oneLine, printError, visibleJson } from "./terminal.ts";

/** The command was typed wrongly. It exits with 2. */
export class UsageError extends Error {}

/** The server cannot listen where it was told to. */
export class AddressError extends Error {}

/** A failure that the user can put right. `message` says how. */
export function problem(message: string): CogitatorError {
  return failure("CONFIGURATION_ERROR", message);
}

/** Gives an error's own words as one sentence. */
export function wordsOf(error: unknown): string {
  return oneLine(errorText(error)).replace(/[.!?]?$/, ".");
}

/** Gives the line that tells of `error`. A provider's refusal gains the fix that it lacks. */
export function explain(error: unknown): string {
  const words = wordsOf(error);
  if (!CogitatorError.isCogitatorError(error)) return words;
  const { code, status, retryable } = error;
  if (code === "LLM_UNAVAILABLE" && !retryable) {
    return `${words} Check the provider's key, in .env or the environment.`;
  }
  const unknownModel = code === "LLM_BAD_REQUEST" &&
    (status === 404 ||
      /model.*(not (found|exist)|invalid)|invalid model/i.test(words));
  return unknownModel
    ? `${words} Check the model's name against the provider's list.`
    : words;
}

/** Prints the line that tells of `error`. */
export function report(error: unknown): void {
  printError(`cognikit: ${explain(error)}\n`, "red");
}

function log(
  message: string,
  { error, ...fields }: { error?: unknown } = {},
): void {
  const known = error === undefined || CogitatorError.isCogitatorError(error);
  const context = Object.keys(fields).length ? ` ${visibleJson(fields)}` : "";
  const cause = error === undefined
    ? ""
    // A throw in the app's own code is a bug, which its stack helps to find.
    : `: ${known ? explain(error) : inspect(error).replaceAll("\n", "\n  ")}`;
  printError(`cognikit: ${message}${context}${cause}\n`, "yellow");
}

/** The log of a runtime whose config names none. */
export const terminalLogger: Logger = { warn: log, error: log };
