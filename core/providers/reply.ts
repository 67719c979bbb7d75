/**
 * The state of one reply, which every format's decoder writes to.
 * @module
 */

import type {
  FinishChunk,
  FinishReason,
  StreamChunk,
} from "../protocol/chunk.ts";
import {
  isTooDeep,
  type JsonObject,
  MAX_JSON_DEPTH,
} from "../protocol/json.ts";
import type { MediaPart, ReplayPart, WireFormat } from "../protocol/message.ts";
import { tooLarge } from "../sse/parser.ts";
import { madeUpId, PendingCall } from "./pending_call.ts";
import { type TokenCounts, toUsage } from "./token_counts.ts";
import { asText } from "./wire.ts";

/** The most choices in a reply, which is also the most that OpenAI allows. */
const MAX_CHOICES = 128;
/** The most tool calls in a choice. */
const MAX_TOOL_CALLS = 4096;
/** The most JSON values that a reply keeps. One may take two bytes to send and sixty to hold. */
const MAX_VALUES = 2e6;

/**
 * Reads one payload. It may be given the same object again with other values in
 * it, so it keeps no part of one except through {@link Reply.copy}.
 *
 * @param bare The payload was not in an event, as with a whole JSON reply.
 */
export type PayloadDecoder = (payload: JsonObject, bare?: boolean) => void;

const REASONS: [RegExp, FinishReason][] = [
  [/^(stop|end_turn|eos|completed?$|$)/i, "stop"],
  [/^(tool.(calls?|use)|function_call)$/, "tool-calls"],
  [/length|max_(output_)?tokens|context_window/i, "length"],
  [
    /filter|safety|recitation|blocklist|prohibited|spii|armor/i,
    "content-filter",
  ],
  [/^refusal/, "refusal"],
  [/^abort/, "abort"],
];
/** Reasons that tell the caller to run none of the reply's calls. */
const DISCARD = /fail|malformed|unexpected|too_many|cancel/i;

/** One reply, of one or more choices. */
export class Reply {
  /** The choices by index. It has holes where the provider skipped one. */
  readonly choices: Choice[] = [];
  /** The latest token counts. */
  readonly counts: TokenCounts = {};
  /** Receives each chunk. */
  readonly emit: (chunk: StreamChunk) => void;
  /** Grows whenever the model is seen at work. */
  progress: number = 0;
  /** How many text, reasoning and argument deltas there have been. */
  deltas: number = 0;
  /** The provider has said that nothing follows. */
  ended: boolean = false;
  /** Only one event is being decoded, so a call may have begun unseen. */
  lone: boolean = false;
  #values = 0;

  /** Starts an empty reply. */
  constructor(emit: (chunk: StreamChunk) => void) {
    this.emit = emit;
  }

  /** The choice that a provider's index names; the first, if it is no index. */
  choice(index?: unknown): Choice {
    const at = typeof index === "number" && index > 0 ? Math.floor(index) : 0;
    if (at >= MAX_CHOICES) throw tooLarge(`${MAX_CHOICES} choices`);
    return this.choices[at] ??= new Choice(this, at);
  }

  /** Copies provider JSON that is to outlive its payload. */
  copy<Value>(value: Value): Value {
    if (isTooDeep(value)) throw tooLarge(`${MAX_JSON_DEPTH} levels of nesting`);
    return JSON.parse(JSON.stringify(this.count(value)));
  }

  /** Counts JSON that is kept, and gives it back. Its depth must have been checked. */
  count<Value>(value: Value): Value {
    if (++this.#values > MAX_VALUES) throw tooLarge(`${MAX_VALUES} values`);
    if (typeof value === "object") {
      for (const child of Object.values(value ?? 0)) this.count(child);
    }
    return value;
  }

  /** Emits every choice's calls, then every choice's finish. */
  finish(format: WireFormat): void {
    const usage = toUsage(this.counts);
    this.choices.map((choice) => choice.settle(format)).forEach((chunk, at) =>
      this.choices[at].emit(usage ? { ...chunk, usage } : chunk)
    );
  }
}

/** One alternative of a reply. */
export class Choice {
  /** Its place among the reply's choices. */
  readonly index: number;
  /** The provider's word for why it ended; empty until then. */
  raw: string = "";
  /** Fields of the finish chunk that the decoder knows better than `raw` tells. */
  readonly finish: Partial<FinishChunk> = {};
  /** The words of a spoken reply. They become its text if it ends with none. */
  transcript: string = "";
  /** The turn so far, in order. */
  readonly parts: (ReplayPart | PendingCall)[] = [];
  /** Its calls, in order. */
  readonly calls: PendingCall[] = [];
  /** The part that text is being added to. Clear it to start another. */
  textPart: Extract<ReplayPart, { type: "text" }> | undefined;
  #reply: Reply;
  #ids = new Set<string>();

  /** Use {@link Reply.choice}. */
  constructor(reply: Reply, index: number) {
    this.#reply = reply;
    this.index = index;
  }

  /** Emits a chunk as this choice's. */
  emit(chunk: StreamChunk): void {
    if (this.index) chunk.index = this.index;
    this.#reply.progress++;
    this.#reply.emit(chunk);
  }

  /** Emits a text, reasoning or argument delta as this choice's. */
  delta(chunk: StreamChunk): void {
    this.#reply.deltas++;
    this.emit(chunk);
  }

  /** Adds text, if `textDelta` is any. */
  text(textDelta: unknown): void {
    if (typeof textDelta !== "string" || !textDelta) return;
    (this.textPart ?? this.startText()).length += textDelta.length;
    this.delta({ type: "text-delta", textDelta });
  }

  /** Starts a new text part, with provider fields to send back beside it. */
  startText(extra?: JsonObject): { length: number } {
    this.parts.push(
      this.textPart = { type: "text", length: 0, ...extra && { extra } },
    );
    return this.textPart;
  }

  /** Adds the words of a refusal, if `words` is any. */
  refuse(words: unknown): void {
    if (!asText(words)) return;
    this.finish.finishReason = "refusal";
    this.text(words);
  }

  /** Adds reasoning, if `reasoningDelta` is any. */
  reason(reasoningDelta: unknown): void {
    if (typeof reasoningDelta !== "string" || !reasoningDelta) return;
    this.delta({ type: "reasoning-delta", reasoningDelta });
  }

  /** Adds a picture or a file, if `source` is a URL or base64. */
  media(type: MediaPart["type"], source: unknown, mediaType?: unknown): void {
    if (!asText(source)) return;
    // Base64 has no colon.
    const field = asText(source).includes(":") ? "url" : "data";
    const media: MediaPart = { type, [field]: source };
    if (asText(mediaType)) media.mediaType = asText(mediaType);
    this.emit({ type: "media", media });
  }

  /** Keeps a provider's own block for the next turn. */
  keep(value: JsonObject): void {
    this.#reply.progress++;
    this.textPart = undefined;
    this.parts.push({ type: "opaque", value });
  }

  /** Starts a call. */
  startCall(): PendingCall {
    const call = new PendingCall();
    if (this.calls.push(call) > MAX_TOOL_CALLS) {
      throw tooLarge(`${MAX_TOOL_CALLS} tool calls`);
    }
    this.textPart = undefined;
    this.parts.push(call);
    return call;
  }

  /** Adds to a call. Nothing is emitted until it has a name. */
  extend(
    call: PendingCall,
    piece: unknown,
    id?: unknown,
    name?: unknown,
  ): PendingCall {
    let text = call.append(piece);
    if (!call.id) {
      call.sentId ||= asText(id);
      call.name ||= asText(name);
      if (call.name) this.#identify(call);
      else if (!this.#reply.lone) return call;
      text = call.text;
    } else if (!text) return call;
    this.delta({
      type: "tool-call-delta",
      delta: { id: call.id, name: call.name, arguments: text },
    });
    return call;
  }

  #identify(call: PendingCall): void {
    const { sentId } = call;
    call.id ||= sentId && !this.#ids.has(sentId) ? sentId : madeUpId();
    this.#ids.add(call.id);
  }

  /**
   * Emits the valid calls and gives the finish chunk. Calls wait until now
   * because the reason, which comes last, can void them.
   */
  settle(format: WireFormat): FinishChunk {
    if (!this.textPart) this.text(this.transcript);
    const { raw, calls } = this;
    const chunk: FinishChunk = {
      type: "finish",
      finishReason: REASONS.find(([words]) => words.test(raw))?.[1] ?? "other",
      rawFinishReason: raw,
      ...this.finish,
    };
    if (!chunk.rawFinishReason) delete chunk.rawFinishReason;
    const reason = chunk.finishReason;
    const discard = DISCARD.test(raw) || /filter|refusal|abort/.test(reason);
    if (reason === "stop" && calls.length) chunk.finishReason = "tool-calls";

    const parts: ReplayPart[] = [];
    for (const part of this.parts) {
      if (!(part instanceof PendingCall)) {
        if (part.type !== "text" || part.length || part.extra) parts.push(part);
        continue;
      }
      this.#identify(part);
      const { id, name, text, extra } = part;
      // At the token limit, no arguments means that they had not begun.
      const cut = reason === "length" && part === calls.at(-1) && !text.trim();
      const parsed = name && !discard && !cut &&
        this.#reply.count(part.parse());
      if (parsed) {
        parts.push({ type: "call", ...extra && { extra } });
        this.emit({
          type: "tool-call",
          toolCall: { id, name, arguments: parsed },
        });
      } else {
        (chunk.invalidToolCalls ??= []).push({ id, name, rawArguments: text });
      }
    }
    if (parts.some((part) => part.type === "opaque" || part.extra)) {
      chunk.replay = { format, parts };
    }
    return chunk;
  }
}
