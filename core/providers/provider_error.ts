/**
 * Maps what providers say when they fail to our codes.
 * @module
 */

import {
  type CogitatorError,
  type ErrorCode,
  failure,
} from "../protocol/error.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import { asList, asObject, asText, parseReply } from "./wire.ts";

/** Errors after a 200 have no status, so their type or code stands for one. */
const STATUS_BY_NAME: [RegExp, number][] = [
  [/rate_?limit|too_many_req|resource_exhausted/i, 429],
  [/authenticat|permission|api_key/i, 401],
  [/invalid|not_found|too_large|bad_?request/i, 400],
];
// Not matched against the message: Gemini words its per-minute limit as a quota.
const QUOTA = /insufficient_quota|billing|credit_balance|spend_limit|PerDay/;
const CONTEXT =
  /context.(length|window|size|limit)|(prompt|input) (is )?too long|(input|prompt) (token count|length).{0,40}exceed|maximum prompt length|reduce the length|model token limit|more than max tokens/i;
const FILTER = /content.(filter|policy|management)|moderation_blocked/i;

/**
 * Reads a provider's words, masking whatever looks like a well-known key. The
 * reader of a relayed or self-fetched body cannot know the key that it echoes.
 */
function words(value: unknown): string {
  // Unlike `*`, `{16,}` takes stack for each character, and V8's runs out.
  return asText(value)
    .replace(/\b(sk-|gsk_|xai-|AIza)[\w-]{16}[\w-]*/g, "[redacted]");
}

/** Shows how a body starts, on one line. */
export function excerpt(body: string): string {
  return JSON.stringify(words(body).trim().slice(0, 200));
}

/**
 * Makes the error for a provider's error payload.
 *
 * @param status The HTTP status; absent for an error that came after a 200.
 * @param fallback The message, if the payload has none.
 */
export function providerError(
  payload: JsonObject,
  status?: number,
  fallback: string = "The provider reported an error.",
): CogitatorError {
  const error = isObject(payload.error) ? payload.error : payload;
  const said = error.message ?? error.error ?? error.detail;
  const message = words(
    asText(said) ||
      // FastAPI servers, Mistral among them, list what they refuse.
      asList(asObject(said).detail ?? said).map((item) => asObject(item).msg)
        .filter(asText).join("; ") ||
      fallback,
  ).slice(0, 4000);
  const type = words(error.status) || words(error.type);
  const own = typeof error.code === "number" ? error.code : words(error.code);
  const details: JsonObject = {};
  if (type && type !== "error") details.type = type;
  if (own) details.code = own;

  let names = `${type} ${own} ${asText(asObject(error.details).error_code)}`;
  let retryAfter: number | undefined;
  for (const detail of asList(error.details).map(asObject)) {
    retryAfter ??= milliseconds(asText(detail.retryDelay).slice(0, -1), 1000);
    names += ` ${asText(detail.reason)}`;
    for (const violation of asList(detail.violations)) {
      names += ` ${asText(asObject(violation).quotaId)}`;
    }
  }
  const like = status ??
    [Number(own), error.status_code].find((n): n is number =>
      typeof n === "number" && n >= 400 && n < 600
    ) ??
    STATUS_BY_NAME.find(([name]) => name.test(names))?.[1] ?? 500;

  let retryable = like === 408 || like === 409 || like === 429 || like >= 499;
  let code: ErrorCode;
  if (!details.type && isOurCode(own)) {
    code = own;
    retryable &&= error.retryable !== false &&
      !/QUOTA|BUDGET|CONTEXT|FILTER|BAD_REQ|TOO_LARGE|CONFIG|UNIMPL/.test(
        own,
      ) &&
      (status === undefined
        ? /UNAVAILABLE|RATE|LLM_TIMEOUT|TRUNCATED/.test(own)
        : status !== 409 || own === "THREAD_BUSY");
  } else if (
    like === 402 || QUOTA.test(names) || /credit balance is/.test(message)
  ) {
    code = "LLM_QUOTA_EXCEEDED";
    retryable = false;
  } else if (like === 429) code = "LLM_RATE_LIMITED";
  else if (CONTEXT.test(names + message)) {
    code = "LLM_CONTEXT_LENGTH_EXCEEDED";
    retryable = false;
  } else if (FILTER.test(like < 500 ? names + message : names)) {
    code = "LLM_CONTENT_FILTERED";
    retryable = false;
  } else if (like === 408 || like === 504) code = "LLM_TIMEOUT";
  else {
    // Gemini and xAI answer a wrong key with 400.
    const wrongKey = like === 401 || like === 403 ||
      /api_key|incorrect api key/i.test(names + message);
    code = retryable || wrongKey ? "LLM_UNAVAILABLE" : "LLM_BAD_REQUEST";
  }
  return failure(code, message, { status, retryable, retryAfter, details });
}

/** Throws if a payload that came with status 200 reports a failure. */
export function throwIfError(payload: JsonObject): void {
  const { error } = payload;
  if (
    payload.type === "error" || payload.object === "error" ||
    // Some servers send an `error` of empty fields with every success.
    error && (!isObject(error) || Object.values(error).some(Boolean))
  ) throw providerError(payload);
}

/** The error for an event named `error`, whose data may be plain words. */
export function errorEvent(data: string): CogitatorError {
  const payload = parseReply(data);
  return providerError(
    isObject(payload) ? payload : { message: payload ?? data.trim() },
  );
}

/** Makes the error for a response whose status is not 2xx. */
export function httpError(
  status: number,
  header: (name: string) => string | null,
  body: string,
): CogitatorError {
  // Gemini may wrap the error in an array, and some servers in an event.
  const json = parseReply(/^data:(.*)/m.exec(body)?.[1] ?? body.trim());
  const error = providerError(
    asObject(asList(json)[0] ?? json),
    status,
    `HTTP ${status}: ${excerpt(body)}`,
  );
  const advice = header("x-should-retry");
  if (advice === "true" || advice === "false") {
    error.retryable = advice === "true";
  }
  const after = header("retry-after") ?? "";
  error.retryAfter = milliseconds(header("retry-after-ms"), 1) ??
    milliseconds(after, 1000) ??
    // Date.parse() takes "-1" for a day in 2001, which would mean "retry now".
    (after.endsWith("GMT") && Date.parse(after)
      ? Math.max(0, Date.parse(after) - Date.now())
      : error.retryAfter);
  return error;
}

function milliseconds(text: string | null, unit: number): number | undefined {
  return /^\d+(\.\d+)?$/.test(text ?? "")
    ? Math.round(Number(text) * unit)
    : undefined;
}

/** Tells our server's codes from a gateway's, by family: the full list would weigh on browsers. */
function isOurCode(code: string | number): code is ErrorCode {
  return /^((LLM|AGENT|RUN|THREAD|TOOL|MEMORY|STREAM|WORKFLOW|SWARM|CHECKPOINT|INTERRUPT|APPROVAL|IDEMPOTENCY|OUTCOME|BUDGET)_[A-Z_]+|(VALIDATION|CONFIGURATION|INTERNAL)_ERROR|INVALID_INPUT|UNAUTHORIZED|NOT_FOUND|PAYLOAD_TOO_LARGE|UNSUPPORTED_MEDIA_TYPE|UNAVAILABLE|UNIMPLEMENTED|TOO_MANY_RUNS|CONTENT_REFUSED)$/
    .test(`${code}`);
}
