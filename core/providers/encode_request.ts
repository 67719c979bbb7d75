/**
 * Turns a provider-neutral request into the URL, headers and body of one wire format.
 * @module
 */

import { CogitatorError } from "../protocol/error.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import type { WireFormat } from "../protocol/message.ts";
import type { ChatRequest } from "../protocol/request.ts";
import { anthropicHeaders, encodeAnthropic } from "./anthropic/encode.ts";
import { encodeCogniKit } from "./cognikit/encode.ts";
import { type Dialect, dialectFor } from "./dialect.ts";
import { refuse, refuseOptions, wellFormed } from "./encoding.ts";
import { encodeGemini, geminiUrl } from "./gemini/encode.ts";
import { encodeOpenAIChat } from "./openai_chat/encode.ts";
import { encodeOpenAIResponses } from "./openai_responses/encode.ts";

export type { Dialect };

/** A request that is ready for a key and `JSON.stringify`. */
export interface EncodedRequest {
  /** Where to post it. */
  url: string;
  /** What the format needs beyond a content type and a key. */
  headers: Record<string, string>;
  /** It shares values with the request, so copy before changing anything nested. */
  body: JsonObject;
}

type Encoder = (
  request: ChatRequest,
  dialect: Dialect,
  url: string,
) => JsonObject;

const PROVIDERS: [format: WireFormat, ending: RegExp, encode: Encoder][] = [
  ["openai-chat", /\/chat\/completions$/i, encodeOpenAIChat],
  ["openai-responses", /\/responses$/i, encodeOpenAIResponses],
  ["anthropic", /\/v1\/messages$/i, encodeAnthropic],
  ["gemini", /:(stream)?generateContent$/i, encodeGemini],
];

/** Splits a URL, which may be relative, and drops its trailing slash and fragment. */
function splitUrl(url: string): [path: string, query: string] {
  const [, path, query] = /([^?#]*)([^#]*)/.exec(url.trim())!;
  return [path.replace(/\/$/, ""), query];
}

/**
 * Gives the format of the provider whose path the URL ends with, or else `cognikit`.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * assert.equal(detectFormat("/proxy/v1/messages?beta=true"), "anthropic");
 * assert.equal(detectFormat("/api/chat"), "cognikit");
 * ```
 */
export function detectFormat(url: string): WireFormat {
  const [path] = splitUrl(url);
  return PROVIDERS.find(([, ending]) => ending.test(path))?.[0] ?? "cognikit";
}

/** Merges objects key by key into a copy. JSON leaves out a key that `over` sets to `undefined`. */
function merge(base: JsonObject, over?: JsonObject): JsonObject {
  if (!over) return base;
  const merged = { ...base, ...over };
  for (const [key, value] of Object.entries(over)) {
    const under = base[key];
    // A provider's own tools join the caller's.
    if (key === "tools" && Array.isArray(under) && value) {
      merged.tools = under.concat(value);
    } else if (isObject(under) && isObject(value)) {
      merged[key] = merge(under, value);
    }
  }
  return merged;
}

/**
 * Encodes one request. `providerOptions` is merged into the body last.
 *
 * @throws INVALID_INPUT naming whatever the format cannot take.
 */
export function encodeRequest(
  format: WireFormat,
  url: string,
  request: ChatRequest & { dialect?: Dialect },
): EncodedRequest {
  const { tools, toolChoice, providerOptions } = request;
  const settled = { tools, stream: true, ...request };
  settled.stream ??= true;
  if (format === "cognikit") {
    const body = merge(encodeCogniKit(settled), providerOptions);
    return { url, headers: {}, body };
  }
  const [, ending, encode] = PROVIDERS.find(([name]) => name === format) ??
    refuse(`format "${format}"`, "there is no such format");
  const dialect = dialectFor(url, request.dialect, request.model);
  refuseOptions(request, dialect.unsupported);
  if (!tools?.length && !providerOptions?.tools) {
    if (toolChoice === "required" || isObject(toolChoice)) {
      refuse("toolChoice", "there are no tools to call");
    }
    settled.toolChoice = undefined;
  }
  let body: JsonObject;
  try {
    settled.tools = tools?.length ? wellFormed(tools) : undefined;
    body = merge(encode(settled, dialect, url), providerOptions);
  } catch (error) {
    // Such as a circular tool result.
    if (error instanceof CogitatorError) throw error;
    refuse("these messages, tools or schemas", (error as Error).message);
  }
  const [path, query] = splitUrl(url);
  if (format === "gemini") url = geminiUrl(path, query, settled);
  else if (ending.test(path)) {
    url = path.replace(ending, (end) => end.toLowerCase()) + query;
  }
  const headers = format === "anthropic" ? anthropicHeaders(url, body) : {};
  return { url, headers, body };
}

/** Gives the header that carries a bare key (with no `Bearer `) to this server. */
export function authHeader(
  format: WireFormat,
  url: string,
  key: string,
  dialect?: Dialect,
): [name: string, value: string] {
  const usual = format === "anthropic"
    ? "x-api-key"
    : format === "gemini"
    ? "x-goog-api-key"
    : dialectFor(url, dialect).keyHeader;
  // Azure and Google take their OAuth tokens only as bearer tokens.
  const name = dialect?.keyHeader ?? (!/^(eyJ|ya29\.)/.test(key) && usual);
  return name ? [name, key] : ["authorization", `Bearer ${key}`];
}
