/**
 * Replies as each vendor streams them, with the parts that differ from event
 * to event: OpenAI's `obfuscation`, Anthropic's padding, Gemini's running usage.
 * @module
 */

/** The vendors' wire formats. */
export type Format = keyof typeof TEXT_REPLIES;

/** A reply's events: `deltas` has one for each piece. */
export interface Reply {
  head: string[];
  deltas: string[];
  tail: string[];
}

let seed = 1;
function below(limit: number): number {
  seed = seed * 48_271 % 2_147_483_647;
  return seed % limit;
}

const LETTERS =
  "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const noise = (length: number) =>
  Array.from({ length }, () => LETTERS[below(LETTERS.length)]).join("");

// Mostly plain words, with some escapes and some characters outside ASCII.
const TOKENS = (
  "The| weather| in| Paris| is| mild| today|,| with| a| light| breeze| from|" +
  ' the| west| and| temperatures| near| |21|°C|.| Forecast|ers| call| it| "|' +
  'settled|"| for| now|,| though| showers| may| reach| the| coast| by|' +
  " evening|.\n\n|-| **|Morning|**:| clear| skies| over| most| of| the| city|" +
  "\n|-| You| won|’t| need| an| umbrella| until| late| on| Thursday|.| "
).split("|");

/** The pieces of an answer. A shorter answer is the start of a longer one. */
export function pieces(count: number): string[] {
  return Array.from({ length: count }, (_, i) => TOKENS[i % TOKENS.length]);
}

/** A reply's events in order. */
export function events({ head, deltas, tail }: Reply): string[] {
  return [...head, ...deltas, ...tail];
}

const data = (value: object) => `data: ${JSON.stringify(value)}\n\n`;
const named = (type: string, rest: object) =>
  `event: ${type}\n${data({ type, ...rest })}`;

function chat(first: object, deltas: object[], finish: string): Reply {
  const id = `chatcmpl-${noise(29)}`;
  const chunk = (choices: object[], usage: object | null = null) =>
    data({
      id,
      object: "chat.completion.chunk",
      created: 1_798_900_000,
      model: "gpt-5-2025-08-07",
      service_tier: "default",
      system_fingerprint: null,
      choices,
      usage,
      obfuscation: noise(below(16)),
    });
  const choice = (delta: object, finish_reason: string | null = null) =>
    chunk([{ index: 0, delta, finish_reason }]);
  return {
    head: [choice({ role: "assistant", ...first, refusal: null })],
    deltas: deltas.map((delta) => choice(delta)),
    tail: [
      choice({}, finish),
      chunk([], {
        prompt_tokens: 25,
        completion_tokens: deltas.length,
        total_tokens: 25 + deltas.length,
      }),
      "data: [DONE]\n\n",
    ],
  };
}

function responses(texts: string[], name?: string): Reply {
  const whole = texts.join("");
  const item_id = `${name ? "fc" : "msg"}_${noise(50)}`;
  const at = { item_id, output_index: 0, ...!name && { content_index: 0 } };
  const part = { type: "output_text", annotations: [], logprobs: [], text: "" };
  const item = name
    ? {
      type: "function_call",
      arguments: "",
      call_id: `call_${noise(24)}`,
      name,
    }
    : { type: "message", content: [], role: "assistant" };
  const opened = { id: item_id, status: "in_progress", ...item };
  const closed = {
    ...opened,
    status: "completed",
    ...name ? { arguments: whole } : { content: [{ ...part, text: whole }] },
  };
  const response = {
    id: `resp_${noise(50)}`,
    object: "response",
    created_at: 1_798_900_000,
    status: "in_progress",
    model: "gpt-5-2025-08-07",
    output: [],
    usage: null,
  };
  const usage = {
    input_tokens: 25,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens: texts.length,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: 25 + texts.length,
  };
  let sequence = 0;
  const event = (type: string, rest: object) =>
    named(`response.${type}`, { sequence_number: sequence++, ...rest });
  const stream = name ? "function_call_arguments" : "output_text";
  return {
    head: [
      event("created", { response }),
      event("in_progress", { response }),
      event("output_item.added", { output_index: 0, item: opened }),
      ...name ? [] : [event("content_part.added", { ...at, part })],
    ],
    deltas: texts.map((delta) =>
      event(`${stream}.delta`, {
        ...at,
        delta,
        ...!name && { logprobs: [] },
        obfuscation: noise(below(16)),
      })
    ),
    tail: [
      event(`${stream}.done`, { ...at, [name ? "arguments" : "text"]: whole }),
      ...name ? [] : [
        event("content_part.done", { ...at, part: { ...part, text: whole } }),
      ],
      event("output_item.done", { output_index: 0, item: closed }),
      event("completed", {
        response: { ...response, status: "completed", output: [closed], usage },
      }),
    ],
  };
}

function anthropic(texts: string[]): Reply {
  const event = (type: string, rest: object = {}) =>
    `${named(type, rest).slice(0, -3)}${" ".repeat(below(16))}}\n\n`;
  const message = {
    id: `msg_${noise(24)}`,
    type: "message",
    role: "assistant",
    model: "claude-sonnet-4-5",
    content: [],
    stop_reason: null,
    stop_sequence: null,
    usage: { input_tokens: 25, output_tokens: 1 },
  };
  return {
    head: [
      event("message_start", { message }),
      event("content_block_start", {
        index: 0,
        content_block: { type: "text", text: "" },
      }),
      event("ping"),
    ],
    deltas: texts.map((text) =>
      event("content_block_delta", {
        index: 0,
        delta: { type: "text_delta", text },
      })
    ),
    tail: [
      event("content_block_stop", { index: 0 }),
      event("message_delta", {
        delta: { stop_reason: "end_turn", stop_sequence: null },
        usage: { output_tokens: texts.length },
      }),
      event("message_stop"),
    ],
  };
}

function gemini(texts: string[]): Reply {
  const responseId = noise(23);
  const event = (text: string, count: number, finishReason?: string) =>
    data({
      candidates: [{
        content: { parts: [{ text }], role: "model" },
        finishReason,
        index: 0,
      }],
      usageMetadata: {
        promptTokenCount: 25,
        candidatesTokenCount: count,
        totalTokenCount: 25 + count,
        promptTokensDetails: [{ modality: "TEXT", tokenCount: 25 }],
      },
      modelVersion: "gemini-2.5-flash",
      responseId,
    }).replace("\n\n", "\r\n\r\n");
  return {
    head: [],
    deltas: texts.map((text, i) => event(text, i + 1)),
    tail: [event("", texts.length, "STOP")],
  };
}

/** For each format, a reply that streams the given text. */
export const TEXT_REPLIES = {
  "openai-chat": (texts: string[]): Reply =>
    chat({ content: "" }, texts.map((content) => ({ content })), "stop"),
  "openai-responses": (texts: string[]): Reply => responses(texts),
  anthropic,
  gemini,
};

/** For OpenAI's formats, a reply that calls a tool, in 16 characters a delta. */
export function toolReply(format: Format, name: string, args: object): Reply {
  const texts = JSON.stringify(args).match(/.{1,16}/gs)!;
  if (format === "openai-responses") return responses(texts, name);
  const call = (fields: object) => ({ tool_calls: [{ index: 0, ...fields }] });
  const id = `call_${noise(24)}`;
  return chat(
    call({ id, type: "function", function: { name, arguments: "" } }),
    texts.map((text) => call({ function: { arguments: text } })),
    "tool_calls",
  );
}
