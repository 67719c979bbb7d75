/**
 * From a call's options to the bytes that it sends.
 * @module
 */

import {
  authHeader,
  detectFormat,
  encodeRequest,
} from "../providers/encode_request.ts";
import { refuse } from "./check_options.ts";
import type { RequestContext } from "./middleware.ts";
import type { ChatOptions } from "./options.ts";
import type { TransportRequest } from "./transport.ts";

/** The header that lists Anthropic's beta features. */
export const BETAS = "anthropic-beta";

/** Gives the header for a key as people paste it. `source` names the key in an error. */
export function keyHeader(
  { format, url, dialect }: Omit<RequestContext, "headers" | "body">,
  key: string,
  source: string,
): [name: string, value: string] {
  const bare = typeof key === "string" &&
    key.replace(/^\s*bearer(\s|$)/i, "").trim();
  return authHeader(format, url, bare || refuse(`${source} is empty`), dialect);
}

/**
 * Lower-cases names and trims values. Of two spellings of a name, the later
 * wins, but Anthropic's betas are a list, and the body may need each of them.
 */
function cleanHeaders(entries: [string, unknown][]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, given] of entries) {
    if (given == null) continue;
    const value = `${given}`.trim();
    // A runtime's own complaint would quote the value, and be retried.
    if (!/^[\w!#-'*+.^`|~-]+$/.test(name)) {
      refuse("options.headers has a bad name");
    }
    if (/[^\t -~\x80-\xff]/.test(value)) {
      refuse(`Header ${name} has a character that HTTP forbids`);
    }
    const lower = name.toLowerCase();
    headers[lower] = lower === BETAS && headers[lower]
      ? [...new Set(`${headers[lower]},${value}`.match(/[^\s,]+/g))].join()
      : value;
  }
  return headers;
}

/** Encodes the request that middleware will see. */
export function draftRequest(options: ChatOptions): RequestContext {
  const { apiKey, dialect, headers: given = {} } = options;
  const api = options.api.trim();
  const format = options.format ?? detectFormat(api);
  const { url, headers, body } = encodeRequest(format, api, options);
  return {
    url,
    headers: cleanHeaders([
      ["content-type", "application/json"],
      ...Object.entries(headers),
      ...apiKey === undefined
        ? []
        : [keyHeader({ format, url, dialect }, apiKey, "options.apiKey")],
      ...Symbol.iterator in given ? given as Headers : Object.entries(given),
    ]),
    body,
    format,
    dialect,
  };
}

/**
 * Checks what middleware left, and serializes it.
 *
 * @param betas The `anthropic-beta` header as it was before middleware.
 */
export function sealRequest(
  request: RequestContext,
  options: ChatOptions,
  betas?: string,
): TransportRequest {
  let { url, headers } = request;
  if (options.middleware) {
    headers = request.headers = cleanHeaders([
      [BETAS, betas],
      ...Object.entries(headers),
    ]);
  }
  try {
    // A page resolves relative URLs, and a custom `fetch` may take anything.
    const parsed = new URL(
      url,
      options.fetch ? "http://host" : globalThis.location?.href,
    );
    // "localhost:11434/v1" parses, as a URL whose scheme is "localhost".
    if (!options.fetch && /^(?!https?:)[\w.-]+:/i.test(url)) throw new Error();
    // `fetch` refuses a URL with credentials, quoting them as it does so.
    // React Native's URL throws when asked for them, so the text is asked first.
    if (/^[^/]*\/\/[^/?#]*@/.test(url)) {
      headers.authorization ??= "Basic " +
        btoa(unescape(`${parsed.username}:${parsed.password}`));
      parsed.username = parsed.password = "";
      url = parsed.href;
    }
  } catch {
    refuse("options.api must be an http(s) URL");
  }
  try {
    return { url, headers, body: JSON.stringify(request.body) };
  } catch {
    refuse("The request is not JSON: it holds a cycle or a BigInt");
  }
}
