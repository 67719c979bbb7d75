/**
 * Decodes recorded provider responses, whole and cut at seeded random bytes,
 * and compares each with the `<name>.expected.json` beside it.
 *
 * Usage: deno run -A scripts/check_recordings.ts <folder>
 * @module
 */

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import type { CogitatorError } from "../core/protocol/error.ts";
import { httpError } from "../core/providers/provider_error.ts";
import {
  type ChoiceSummary,
  decodeBody,
} from "../tests/support/decode_body.ts";

interface ExpectedChoice {
  text: string;
  reasoning?: string;
  refusal?: string;
  toolCalls: {
    id?: string;
    name: string;
    arguments: unknown;
    rawArguments?: string;
  }[];
  finishReason: string | null;
  blockReason?: string;
}

interface Expected extends ExpectedChoice {
  status: number;
  contentType: string;
  headers?: Record<string, string>;
  usage: Record<string, number> | null;
  signatures?: string[];
  redactedReasoning?: string[];
  choices?: ExpectedChoice[];
  error?: { message: string | null; type?: string; code?: string | number };
}

const SUFFIX = ".expected.json";
const CUTS_PER_RECORDING = 20;

function checkError(error: CogitatorError | undefined, want: Expected): void {
  assert.ok(error, "expected an error");
  const { message, type, code } = want.error!;
  if (message !== null) assert.equal(error.message, message);
  if (type) assert.equal(error.details?.type, type);
  if (code) assert.equal(error.details?.code, code);
  const wait = want.headers?.["retry-after"];
  if (wait) assert.equal(error.retryAfter, Number(wait) * 1000);
}

function checkChoice(got: ChoiceSummary, want: ExpectedChoice): void {
  assert.equal(got.text, want.text + (want.refusal ?? ""));
  assert.equal(got.reasoning, want.reasoning ?? "");
  assert.equal(
    got.finish?.rawFinishReason ?? null,
    want.finishReason ?? want.blockReason ?? null,
  );
  if (want.refusal) assert.equal(got.finish?.finishReason, "refusal");
  // A recording need not list a call that the token limit cut, as long as it is not offered.
  const unlisted = got.finish?.finishReason === "length" &&
    want.toolCalls.every((call) => call.arguments);
  const invalid = unlisted ? [] : got.finish?.invalidToolCalls ?? [];
  const calls = [
    ...got.calls,
    ...invalid.map((call) => ({ ...call, arguments: null })),
  ];
  assert.deepEqual(
    calls.map(({ id, ...call }) => id === "ck_" ? call : { id, ...call }),
    want.toolCalls,
  );
}

function check(body: Uint8Array, want: Expected, cuts: number[]): unknown {
  if (want.status >= 300) {
    const header = (name: string) => want.headers?.[name] ?? null;
    const text = new TextDecoder().decode(body);
    return checkError(httpError(want.status, header, text), want);
  }
  const got = decodeBody(body, cuts, { contentType: want.contentType });
  if (want.error) {
    checkError(got.error, want);
    assert.equal(got.text, want.text);
    assert.equal(got.reasoning, want.reasoning);
    return got.chunks;
  }
  assert.ifError(got.error);
  const choices = want.choices ?? [want];
  assert.equal(got.choices.length, choices.length);
  choices.forEach((choice, at) => checkChoice(got.choices[at], choice));

  const usage = got.finish?.usage;
  assert.deepEqual(
    usage && {
      input: usage.inputTokens,
      output: usage.outputTokens,
      reasoning: usage.reasoningTokens ?? 0,
      cachedInput: usage.cachedInputTokens ?? 0,
    },
    want.usage ? { reasoning: 0, cachedInput: 0, ...want.usage } : undefined,
  );
  const kept = (got.finish?.replay?.parts ?? []).map((part) =>
    (part.type === "opaque" ? part.value : part.extra) ?? {}
  );
  const signatures = kept.map((part) =>
    part.signature ?? part.thoughtSignature
  );
  if (want.signatures) {
    assert.deepEqual(signatures.filter(Boolean), want.signatures);
  }
  assert.deepEqual(
    kept.filter((part) => part.type === "redacted_thinking")
      .map((part) => part.data),
    want.redactedReasoning ?? [],
  );
  return got.chunks;
}

const [folder] = Deno.args;
if (!folder || !existsSync(folder)) {
  console.error("Usage: deno run -A scripts/check_recordings.ts <folder>");
  Deno.exit(2);
}

const names = readdirSync(folder, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length))
  .sort();
let passed = 0;
for (const [seed, name] of names.entries()) {
  const path = join(folder, name);
  try {
    const want: Expected = JSON.parse(readFileSync(path + SUFFIX, "utf8"));
    const body = readFileSync(
      existsSync(`${path}.sse`) ? `${path}.sse` : `${path}.json`,
    );
    const whole = check(body, want, []);
    const cutLists = await fc.sample(
      fc.array(fc.noBias(fc.nat(body.length)), { maxLength: 200, size: "max" }),
      { seed, numRuns: CUTS_PER_RECORDING },
    );
    for (const cuts of [...cutLists, [...body.keys()]]) {
      assert.deepEqual(check(body, want, cuts), whole);
    }
    passed++;
  } catch (error) {
    console.error(`FAIL ${name}\n${String(error).slice(0, 1500)}\n`);
  }
}
console.log(`${passed} of ${names.length} recordings decode as expected.`);
if (!names.length || passed < names.length) Deno.exit(1);
