/**
 * Keeps a request's keys out of errors and logs.
 * @module
 */

import { CogitatorError } from "../protocol/error.ts";
import type { TransportRequest } from "./transport.ts";

/** The parts of a request that can hold a key. */
export interface Credentials extends Pick<TransportRequest, "url" | "headers"> {
  /** Gateways and remote tools take keys in the body. */
  providerOptions?: unknown;
}

/** Names of headers and query parameters that hold no key. Any other may. */
export const PUBLIC_NAME =
  /^(content-type|accept)$|(version|-beta|browser-access)$/;

const MASK = "[redacted]";
// Masking anything shorter would garble ordinary words, and protect nothing.
const SHORTEST_KEY = 6;

/** A string in JSON text whose name says that it is a key. */
const KEY_FIELD = /(key|token|secret|password|authorization)":"([^"]*)/gi;

function secretsOf(
  { url, headers, providerOptions = {} }: Credentials,
): string[] {
  const [, userinfo = "", query = ""] = /^(?:.*?\/\/([^/?]*)@)?[^?]*([^#]*)/s
    .exec(url)!;
  const encoded = `${query}&=${userinfo.replace(":", "&=")}`;
  return [
    ...Object.entries(headers),
    ...[...JSON.stringify(providerOptions).matchAll(KEY_FIELD)].map((field) =>
      field.slice(1)
    ),
    ...new URLSearchParams(encoded),
    // Again as written, since an echo may or may not have been decoded.
    ...new URLSearchParams(encoded.replace(/[%+]/g, encodeURIComponent)),
  ]
    .flatMap(([name, value]) =>
      // Without the scheme before a token, and the names in a list of cookies.
      PUBLIC_NAME.test(name) ? [] : `${value}`.trim()
        .replace(/^\w+ +/, "").split(/(?:^|; *)[\w.-]+=(?=[^=])/)
    )
    .filter((secret) => secret.length >= SHORTEST_KEY);
}

/** Copies a JSON value, masking every key of `request` in its strings. */
export function redact<T>(value: T, request: Credentials): T {
  const secrets = secretsOf(request);
  const mask = (text: string): string =>
    secrets
      .reduce((rest, secret) => rest.replaceAll(secret, MASK), text)
      // What is left of a key that was cut short or escaped on its way here.
      .replace(
        /[\w-]{12}[\w-]*/g,
        (word) => secrets.some((secret) => secret.includes(word)) ? MASK : word,
      );
  return JSON.parse(
    JSON.stringify(value),
    (_, field) => typeof field === "string" ? mask(field) : field,
  );
}

/**
 * Copies an error without the keys of `request`. The copy has a stack of its
 * own, and of the cause only its message and code: a runtime's own errors
 * hold the URL, and some the whole request.
 */
export function redactError(
  error: CogitatorError,
  request: Credentials,
): CogitatorError {
  const { message, code } = Object(error.cause);
  const { cause, ...fields } = redact(
    { ...error, message: error.message, cause: message && { message, code } },
    request,
  );
  return new CogitatorError({
    ...fields,
    cause: cause && Object.assign(new Error(cause.message), cause),
  });
}
