/**
 * A model that follows a script, behind a `fetch` that speaks real wire formats.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { WireFormat } from "../protocol/message.ts";
import { addUsage, emptyUsage, type Usage } from "../protocol/usage.ts";
import { detectFormat } from "../providers/encode_request.ts";
import { errorResponse, type Exchange, respond, wait } from "./respond.ts";
import type {
  Script,
  ScriptedReply,
  ScriptedRequest,
  ScriptedTurn,
} from "./script.ts";
import { readConversation, WIRES } from "./wire/mod.ts";
import { type Draft, parseArguments } from "./wire/wire.ts";

/** Settings of {@link scriptedModel}. */
export interface ScriptedModelOptions {
  /**
   * The format of `provider`, and of any URL that does not end as a provider's does.
   * @default "openai-chat" for `provider`; "cognikit" for such a URL
   */
  format?: WireFormat;
}

/** A scripted model. Pass it as an agent's `model`, or pass its `fetch` to any client. */
export interface ScriptedModel {
  /** Always `scripted`. */
  readonly name: string;
  /** How the runtime reaches it. Nothing goes over a network. */
  readonly provider: {
    baseUrl: string;
    format: WireFormat;
    apiKey: string;
    fetch: ScriptedModel["fetch"];
  };
  /** Answers a request in the format that its URL names, streamed or not. */
  readonly fetch: (
    input: string | URL | Request,
    init?: RequestInit,
  ) => Promise<Response>;
  /** Every request so far, refused ones included. */
  readonly requests: ScriptedRequest[];
  /** Why it answered 400, when not told to: an invalid request, or a script that ran out or threw. */
  readonly refused: string[];
  /** The sum of the usage that it has reported. */
  readonly usage: Usage;
}

// The name can never resolve, so a request that misses `fetch` goes nowhere.
const ORIGIN = "https://scripted.invalid";

const tokens = (characters: number): number => Math.ceil(characters / 4);

function toTurn(reply: ScriptedReply): ScriptedTurn {
  if (typeof reply === "string") return { text: reply };
  if (!reply) throw new TypeError(`it gave ${reply} in place of a reply`);
  return "kind" in reply ? { fault: reply } : reply;
}

/** Gives the usage of a reply so far. Estimates make room for the parts that are given. */
function countUsage(
  given: Partial<Usage> = {},
  { reasoning, text, calls }: Draft,
  requestLength: number,
): Usage {
  const written = reasoning + text + calls.map((c) => c.arguments).join("");
  const {
    inputTokens = tokens(requestLength) + (given.cachedInputTokens ?? 0) +
      (given.cacheWriteTokens ?? 0),
    outputTokens = tokens(written.length) + (given.reasoningTokens ?? 0),
    totalTokens = inputTokens + outputTokens,
  } = given;
  return { ...given, inputTokens, outputTokens, totalTokens };
}

/** Reads a request, and gives the reason for which its provider would refuse it. */
function receive(
  { url, headers }: Request,
  text: string,
  signal: AbortSignal,
  fallback: WireFormat = "cognikit",
): [request: ScriptedRequest, problem?: string] {
  const detected = detectFormat(url);
  const format = detected === "cognikit" ? fallback : detected;
  const body = parseArguments(text) ?? {};
  const inUrl = /([^/]*):(stream)?generateContent/i.exec(url);
  const model = inUrl?.[1] ?? body.model as string | undefined;
  const { system, messages, tools, problem } = readConversation(
    format,
    body,
    model,
  );
  const fields: Record<string, string> = {};
  headers.forEach((value, name) => fields[name] = value);
  const stream = inUrl ? !!inUrl[2] : body.stream === true;
  return [
    {
      format,
      url,
      headers: fields,
      body,
      model,
      stream,
      system,
      messages,
      tools,
      signal,
    },
    problem,
  ];
}

/**
 * Makes a model for tests. Like a real provider, it answers 400 to a history
 * that is not valid; such a request uses up no reply.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { runChat } from "@cognikit/core";
 *
 * const model = scriptedModel(["Hello!"]);
 * const { message } = await runChat({
 *   api: "https://api.anthropic.com/v1/messages",
 *   fetch: model.fetch,
 *   messages: [{ role: "user", content: "Hi" }],
 * }).done;
 * assert.equal(message.content, "Hello!");
 * ```
 */
export function scriptedModel(
  script: Script,
  { format }: ScriptedModelOptions = {},
): ScriptedModel {
  if (typeof script !== "function" && !Array.isArray(script)) {
    throw failure(
      "INVALID_INPUT",
      "A script is a list of replies or a function.",
    );
  }
  if (format && !Object.hasOwn(WIRES, format)) {
    const known = Object.keys(WIRES).join(", ");
    throw failure(
      "INVALID_INPUT",
      `format "${format}" is not one of ${known}.`,
    );
  }
  const requests: ScriptedRequest[] = [];
  const refused: string[] = [];
  const reported = new Map<number, Usage>();
  let replies = 0, callIds = 0;

  async function nextTurn(request: ScriptedRequest): Promise<ScriptedTurn> {
    if (typeof script === "function") return toTurn(await script(request));
    if (replies < script.length) return toTurn(script[replies++]);
    throw new RangeError(`it ran out after ${script.length} replies`);
  }

  function toDraft(
    turn: ScriptedTurn,
    { model = "scripted", body }: ScriptedRequest,
    serial: number,
    requestLength: number,
  ): Draft {
    const calls = (turn.toolCalls ?? []).map((call) => ({
      id: call.id ?? `call_${++callIds}`,
      name: call.name,
      arguments: typeof call.arguments === "string"
        ? call.arguments
        : JSON.stringify(call.arguments ?? {}),
    }));
    const draft: Draft = {
      serial,
      model,
      request: body,
      reasoning: turn.reasoning ?? "",
      text: "",
      calls,
      finishReason: turn.finishReason ?? (calls.length ? "tool-calls" : "stop"),
      report() {
        if (turn.usage === null) return undefined;
        reported.set(serial, countUsage(turn.usage, draft, requestLength));
        return reported.get(serial);
      },
    };
    return draft;
  }

  const fetch: ScriptedModel["fetch"] = async (input, init) => {
    const given = input instanceof Request ? input : undefined;
    const caller = init?.signal ?? given?.signal;
    const sent = new Request(given ?? new URL(input as string, ORIGIN), {
      ...init,
      signal: null,
    });
    const text = await sent.text();
    caller?.throwIfAborted();

    const line = new AbortController();
    const hangUp = () => line.abort(caller!.reason);
    const end = () => caller?.removeEventListener("abort", hangUp);
    caller?.addEventListener("abort", hangUp);
    line.signal.addEventListener("abort", end);

    const [request, problem] = receive(sent, text, line.signal, format);
    const serial = requests.push(request);
    const wire = WIRES[request.format];
    const refuse = (message: string) => {
      end();
      refused.push(message);
      const headers = { "x-should-retry": "false" };
      return errorResponse(wire, { status: 400, message, headers });
    };
    if (problem) return refuse(`Invalid request: ${problem}.`);

    let turn: ScriptedTurn;
    try {
      turn = await Promise.race([
        wait(line.signal) as Promise<never>,
        nextTurn(request),
      ]);
    } catch (error) {
      line.signal.throwIfAborted();
      const why = error instanceof Error ? error.message : error;
      return refuse(`The script failed on request ${serial}: ${why}`);
    }
    line.signal.throwIfAborted();
    const exchange: Exchange = { wire, stream: request.stream, line, end };
    return respond(turn, toDraft(turn, request, serial, text.length), exchange);
  };

  return {
    name: "scripted",
    provider: {
      baseUrl: `${ORIGIN}/v1`,
      format: format ?? "openai-chat",
      apiKey: "scripted-key",
      fetch,
    },
    fetch,
    requests,
    refused,
    get usage() {
      const total = emptyUsage();
      for (const usage of reported.values()) addUsage(total, usage);
      return total;
    },
  };
}
