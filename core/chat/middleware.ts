/**
 * Hooks on a call's request, chunks and failure, and the two built-in ones.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import type { CogitatorError } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { WireFormat } from "../protocol/message.ts";
import type { Dialect } from "../providers/encode_request.ts";
import { keyHeader } from "./prepare_request.ts";
import { redact } from "./redact.ts";

/** The request of one call, as middleware sees it. */
export interface RequestContext {
  /** Where it goes. */
  url: string;
  /** Names are in lower case; those that you add may be in any. */
  headers: Record<string, string>;
  /** The JSON body, in the provider's form. It shares nested values with the options: replace those, do not change them. */
  body: JsonObject;
  /** Which form that is. */
  readonly format: WireFormat;
  /** The call's `dialect` option. */
  readonly dialect?: Dialect;
}

/** Hooks on one call. Each is optional, and leaves things as they are by returning nothing. */
export interface StreamMiddleware {
  /** A label of your choice. */
  name?: string;
  /** Runs once, before the first attempt. Change `request` in place, or return the fields to replace. */
  transformRequest?(
    request: RequestContext,
  ):
    | Partial<RequestContext>
    | void
    | Promise<Partial<RequestContext> | void>;
  /** Runs synchronously on each chunk. Return another to replace it, or `null` to drop it. */
  transformChunk?(
    chunk: StreamChunk,
    request: RequestContext,
  ): StreamChunk | null | void;
  /**
   * Runs synchronously when the request has failed for good. The first chunk
   * that any middleware returns is delivered. After an `error` chunk the call
   * still fails; any other recovers it.
   */
  onError?(
    error: CogitatorError,
    request: RequestContext,
  ): StreamChunk | null | void;
}

/**
 * Sends a key in the header that the request's format needs.
 *
 * @param token The key, with or without `Bearer `, or a function that gives it for each call.
 */
export function authMiddleware(
  token: string | (() => string | Promise<string>),
): StreamMiddleware {
  return {
    name: "auth",
    async transformRequest(request) {
      const key = typeof token === "function" ? await token() : token;
      const [name, value] = keyHeader(request, key, "authMiddleware's key");
      request.headers[name] = value;
    },
  };
}

/** Logs each request's URL, each chunk and any failure to the console, without keys. */
export function debugMiddleware(
  prefix: string = "[cognikit]",
): StreamMiddleware {
  return {
    name: "debug",
    transformRequest({ url }) {
      console.log(prefix, "POST", url.replace(/[?#].*|(\/\/)[^/?]*@/gs, "$1"));
    },
    transformChunk(chunk, request) {
      console.log(prefix, redact(chunk, request));
    },
    onError({ code, message }) {
      console.log(prefix, code, message);
    },
  };
}
