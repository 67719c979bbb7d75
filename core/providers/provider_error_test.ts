import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { httpError } from "./provider_error.ts";

const make = (status, body, headers = {}) =>
  httpError(
    status,
    (name) => headers[name] ?? null,
    typeof body === "string" ? body : JSON.stringify(body),
  );
const quota = (quotaId) => ({
  status: "RESOURCE_EXHAUSTED",
  message: "You exceeded your current quota",
  details: [{ violations: [{ quotaId }] }, { retryDelay: "34.4s" }],
});

for (
  const [kind, status, error, code, retryable] of [
    [
      "a rate limit",
      429,
      { code: "rate_limit_exceeded", message: "Reduce the length" },
      "LLM_RATE_LIMITED",
      true,
    ],
    [
      "a spent quota",
      429,
      { code: "insufficient_quota" },
      "LLM_QUOTA_EXCEEDED",
      false,
    ],
    [
      "a spend limit",
      429,
      { details: { error_code: "enforced_spend_limit_reached" } },
      "LLM_QUOTA_EXCEEDED",
      false,
    ],
    [
      "an empty balance",
      400,
      { message: "Your credit balance is too low" },
      "LLM_QUOTA_EXCEEDED",
      false,
    ],
    ["a demand for payment", 402, "Pay", "LLM_QUOTA_EXCEEDED", false],
    [
      "a quota per minute",
      429,
      quota("RequestsPerMinute"),
      "LLM_RATE_LIMITED",
      true,
    ],
    [
      "a quota per day",
      429,
      quota("RequestsPerDay"),
      "LLM_QUOTA_EXCEEDED",
      false,
    ],
    ["a wrong key", 401, { code: "invalid_api_key" }, "LLM_UNAVAILABLE", false],
    [
      "a wrong key under 400",
      400,
      { details: [{ reason: "API_KEY_INVALID" }] },
      "LLM_UNAVAILABLE",
      false,
    ],
    [
      "a filtered prompt",
      400,
      { code: "content_filter" },
      "LLM_CONTENT_FILTERED",
      false,
    ],
    [
      "an unknown model",
      404,
      { code: "model_not_found" },
      "LLM_BAD_REQUEST",
      false,
    ],
    [
      "Google's own NOT_FOUND",
      404,
      { code: 404, status: "NOT_FOUND" },
      "LLM_BAD_REQUEST",
      false,
    ],
    [
      "too high a token limit",
      400,
      { message: "max_tokens: 99999 > 64000" },
      "LLM_BAD_REQUEST",
      false,
    ],
    ["an overload", 529, { type: "overloaded_error" }, "LLM_UNAVAILABLE", true],
    ["a gateway's timeout", 504, "", "LLM_TIMEOUT", true],
    [
      "overflow under 500",
      500,
      { message: "Context size has been exceeded." },
      "LLM_CONTEXT_LENGTH_EXCEEDED",
      false,
    ],
    [
      "our own server's code",
      409,
      { code: "THREAD_BUSY", message: "Busy" },
      "THREAD_BUSY",
      true,
    ],
    [
      "our own server's lasting conflict",
      409,
      { code: "RUN_NOT_PAUSED" },
      "RUN_NOT_PAUSED",
      false,
    ],
    [
      "our own server's spent quota",
      429,
      { code: "LLM_QUOTA_EXCEEDED" },
      "LLM_QUOTA_EXCEEDED",
      false,
    ],
  ]
) {
  Deno.test(`httpError() maps ${kind} to ${code}`, () => {
    const made = make(status, { error });
    assert.deepEqual([made.code, made.retryable, made.status], [
      code,
      retryable,
      status,
    ]);
  });
}

Deno.test("httpError() knows the wordings of a context overflow", () => {
  for (
    const message of [
      "prompt is too long: 9 tokens > 8 maximum",
      "This model's maximum context length is 8 tokens.",
      "The input token count (9) exceeds the maximum number of tokens allowed (8).",
      "Input length 9 exceeds the maximum allowed input length of 8 tokens.",
      "Your request exceeded model token limit: 8",
      "input length and max_tokens exceed context limit",
    ]
  ) {
    assert.equal(
      make(400, { error: { message } }).code,
      "LLM_CONTEXT_LENGTH_EXCEEDED",
      message,
    );
  }
});

Deno.test("httpError() finds the message wherever a server puts it", () => {
  for (
    const body of [
      { error: { message: "No" } },
      [{ error: { message: "No" } }],
      { error: "No" },
      { message: "No" },
      { detail: "No" },
      { detail: [{ msg: "No" }] },
      'event: error\ndata: {"error":"No"}\n\n',
      '\uFEFF{"error":"No"}',
    ]
  ) assert.equal(make(400, body).message, "No");
});

Deno.test("httpError() shows the status and the start of any other body", () => {
  const { message } = make(502, `<html>${"x".repeat(9999)}`);
  assert.match(message, /^HTTP 502: "<html>x{194}"$/);
});

Deno.test("httpError() lets x-should-retry override the status", () => {
  assert.equal(make(500, "", { "x-should-retry": "false" }).retryable, false);
  assert.equal(make(400, "", { "x-should-retry": "true" }).retryable, true);
});

for (
  const [headers, wait] of [
    [{ "retry-after": "1.5" }, 1500],
    [{ "retry-after": "864000" }, 864_000_000],
    [{ "retry-after": "9", "retry-after-ms": "20" }, 20],
    [{ "retry-after": "Thu, 01 Jan 2015 00:00:00 GMT" }, 0],
    [{ "retry-after": "-1" }, 34_400],
    [{}, 34_400],
  ]
) {
  Deno.test(`httpError() waits ${wait} ms given ${JSON.stringify(headers)} and a delay in the body`, () => {
    assert.equal(make(429, { error: quota("") }, headers).retryAfter, wait);
  });
}

Deno.test("httpError() keeps every code that our own server can send", () => {
  const source = readFileSync(
    new URL("../protocol/error.ts", import.meta.url),
    "utf8",
  );
  const codes = /type ErrorCode =([^;]+);/.exec(source)[1].match(/(?<=")\w+/g);
  assert.ok(codes.length > 50);
  assert.deepEqual(
    codes.filter((code) =>
      make(418, { error: { message: "No", code } }).code !== code
    ),
    [],
  );
});

for (
  const [status, code] of [
    [429, "BUDGET_EXCEEDED"],
    [500, "CONFIGURATION_ERROR"],
    [501, "UNIMPLEMENTED"],
  ]
) {
  Deno.test(`httpError() does not retry ${code}, which waiting does not cure`, () => {
    assert.equal(make(status, { error: { code } }).retryable, false);
  });
}
