/**
 * Refuses wrong options before any request is made.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import type { ChatOptions } from "./options.ts";

/**
 * Gives the end of a sentence about a wrong value, and nothing for a right
 * one. It never quotes the value, which may be a key in the wrong place.
 */
type Rule = (value: unknown) => string | false | undefined;

const must = (be: string, test: (value: unknown) => boolean): Rule => (value) =>
  !test(value) && ` must be ${be}`;

const ofType = (type: string): Rule =>
  // deno-lint-ignore valid-typeof
  must(`a ${type}`, (value) => typeof value === type);

const oneOf = (...words: unknown[]): Rule =>
  must(words.join(" | "), (value) => words.includes(value));

const between = (min: number, max = Infinity): Rule =>
  must(
    `a number from ${min} to ${max}`,
    (value) => typeof value === "number" && value >= min && value <= max,
  );

const integer = (min: number): Rule => (value) =>
  Number.isInteger(value) ? between(min)(value) : " must be an integer";

const string = ofType("string");
const boolean = ofType("boolean");
const callback = ofType("function");
const object = must("an object", isObject);
const positive = between(1);

const listOf = (rule: Rule): Rule => (list) => {
  if (!Array.isArray(list)) return " must be an array";
  for (let i = 0; i < list.length; i++) {
    const fault = rule(list[i]);
    if (fault) return `[${i}]${fault}`;
  }
};

/** An object that may hold more than `rules` names, as an app's messages do. */
const having =
  (rules: Record<string, Rule>, ...required: string[]): Rule => (value) => {
    if (!isObject(value)) return object(value);
    for (const key in rules) {
      const fault = (value[key] != null || required.includes(key)) &&
        rules[key](value[key]);
      if (fault) return `.${key}${fault}`;
    }
  };

/** An object of settings, where an unknown name is a misspelling. */
const only =
  (rules: Record<string, Rule>, ...required: string[]): Rule => (value) => {
    if (!isObject(value)) return object(value);
    for (const key of [...Object.keys(value), ...required]) {
      if (value[key] === undefined && !required.includes(key)) continue;
      const fault = Object.hasOwn(rules, key)
        ? rules[key](value[key])
        : ` is unknown; use ${Object.keys(rules).join(", ")}`;
      if (fault) return `.${key}${fault}`;
    }
  };

/** Applies `plain` to a value that is neither an object nor an array. */
const either = (plain: Rule, nested: Rule): Rule => (value) =>
  (typeof value === "object" ? nested : plain)(value);

const part: Rule = (value) =>
  having({ type: oneOf("text", "image", "file") }, "type")(value) ||
  having(
    { text: string, url: string, data: string },
    (value as JsonObject).type === "text"
      ? "text"
      : (value as JsonObject).data
      ? "data"
      : "url",
  )(value);

const message = having(
  {
    role: oneOf("system", "user", "assistant", "tool"),
    // OpenAI's spellings would otherwise be dropped without a word.
    tool_calls: () => " must be toolCalls",
    tool_call_id: () => " must be toolResults",
    content: (value) => (Array.isArray(value) ? listOf(part) : string)(value),
    toolCalls: listOf(having(
      { id: string, name: string, arguments: object },
      "id",
      "name",
      "arguments",
    )),
    toolResults: listOf(having({ toolCallId: string }, "toolCallId")),
    reasoning: listOf(having({ text: string }, "text")),
    replay: having({ parts: listOf(object) }, "parts"),
  },
  "role",
  "content",
);

const chatOptions = only(
  {
    api: string,
    messages: listOf(message),
    model: string,
    system: string,
    apiKey: string,
    headers: object,
    format: oneOf(
      "cognikit",
      "openai-chat",
      "openai-responses",
      "anthropic",
      "gemini",
    ),
    dialect: object,
    stream: boolean,
    tools: listOf(
      having({ name: string, description: string, parameters: object }, "name"),
    ),
    toolChoice: either(
      oneOf("auto", "none", "required"),
      only({ type: oneOf("function"), name: string }, "name"),
    ),
    responseFormat: (value) =>
      only(
        {
          type: oneOf("text", "json_object", "json_schema"),
          schema: object,
          name: string,
          strict: boolean,
        },
        (value as JsonObject)?.type === "json_schema" ? "schema" : "type",
      )(value),
    reasoning: only({
      effort: oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max"),
      budgetTokens: integer(-1),
      summary: boolean,
    }),
    maxTokens: integer(1),
    n: integer(1),
    seed: integer(-Infinity),
    temperature: between(0, 2),
    topP: between(0, 1),
    presencePenalty: between(-2, 2),
    frequencyPenalty: between(-2, 2),
    stop: either(string, listOf(string)),
    promptCache: boolean,
    providerOptions: object,
    signal: having({ addEventListener: callback }, "addEventListener"),
    timeout: either(
      positive,
      only({ firstOutput: positive, idle: positive, total: positive }),
    ),
    limits: only({ maxEventBytes: positive, maxReplyBytes: positive }),
    retry: either(
      oneOf(false),
      only({
        maxRetries: integer(0),
        initialDelay: between(0),
        maxDelay: between(0),
        backoffFactor: positive,
        retryOn: callback,
      }),
    ),
    middleware: listOf(having({
      transformRequest: callback,
      transformChunk: callback,
      onError: callback,
    })),
    dedupCache: having({ join: callback }, "join"),
    fetch: callback,
    transport: callback,
  },
  "api",
  "messages",
);

/** Throws `INVALID_INPUT`. */
export function refuse(sentence: string): never {
  throw failure("INVALID_INPUT", `${sentence}.`);
}

/** Throws `INVALID_INPUT`, naming the first option that is wrong. */
export function checkOptions(options: ChatOptions): void {
  const fault = chatOptions(options);
  if (fault) refuse(`options${fault}`);
}

/** Gives the error for the first of `callbacks` that is set but no function. */
export function callbackFault(callbacks: JsonObject): Error | undefined {
  for (const name in callbacks) {
    const fault = callbacks[name] !== undefined && callback(callbacks[name]);
    if (fault) return failure("INVALID_INPUT", `options.${name}${fault}.`);
  }
}
