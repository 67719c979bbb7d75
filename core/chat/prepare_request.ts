/**
 * From a call's options to the bytes that it sends.
 * @module
 */

import { failure } from "../protocol/error.ts";
import {
  authHeader,
  detectFormat,
  encodeRequest,
} from "../providers/encode_request.ts";
import { refuse } from "./check_options.ts";
import type { RequestContext } from "./middleware.ts";
import type { ChatOptions } from "./options.ts";
import type { TransportRequest } from "./transport.ts";

/** Gives the header for a key as people paste it. `source` names the key in an error. */
export function keyHeader(
  { format, url, dialect }: Omit<RequestContext, "headers" | "body">,
  key: string,
  source: string,
): [name: string, value: string] {
  const bare = typeof key === "string" &&
    key.replace(/^\s*bearer(\s|$)/i, "").trim();
  refuse(source, !bare && " is empty");
  return authHeader(format, url, bare as string, dialect);
}

/** Lower-cases names and trims values. Of two spellings of a name, the later wins. */
function cleanHeaders(entries: [string, unknown][]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, given] of entries) {
    if (given == null) continue;
    const value = `${given}`.trim();
    // A runtime's own complaint would quote the value, and be retried.
    refuse(
      "options.headers",
      !/^[\w!#-'*+.^`|~-]+$/.test(name) && " has a bad name",
    );
    refuse(
      `Header ${name}`,
      /[^\t -~\x80-\xff]/.test(value) && " has a character that HTTP forbids",
    );
    headers[name.toLowerCase()] = value;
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

/** Runs `step`, reporting whatever it throws as a wrong input, in our words. */
function orRefuse<T>(message: string, step: () => T): T {
  try {
    return step();
  } catch {
    throw failure("INVALID_INPUT", message);
  }
}

/** Checks what middleware left, and serializes it. */
export function sealRequest(
  request: RequestContext,
  options: ChatOptions,
): TransportRequest {
  let { url } = request;
  const headers = request.headers = cleanHeaders(
    Object.entries(request.headers),
  );
  orRefuse("options.api must be an http(s) URL.", () => {
    // A page resolves relative URLs, and a custom `fetch` may take anything.
    const parsed = new URL(
      url,
      options.fetch ? "http://host" : globalThis.location?.href,
    );
    // "localhost:11434/v1" parses, as a URL whose scheme is "localhost".
    if (!options.fetch && /^(?!https?:)[\w.-]+:/i.test(url)) throw new Error();
    if (parsed.username || parsed.password) {
      // `fetch` refuses a URL with credentials, quoting them as it does so.
      headers.authorization ??= "Basic " +
        btoa(unescape(`${parsed.username}:${parsed.password}`));
      parsed.username = parsed.password = "";
      url = parsed.href;
    }
  });
  const body = orRefuse(
    "The request is not JSON: it holds a cycle or a BigInt.",
    () => JSON.stringify(request.body),
  );
  return { url, headers, body };
}
