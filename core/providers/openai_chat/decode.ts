/**
 * Decodes OpenAI Chat Completions, and the servers that imitate it.
 * @module
 */

import { isObject, type JsonObject } from "../../protocol/json.ts";
import { append } from "../../sse/pieces.ts";
import type { PendingCall } from "../pending_call.ts";
import { providerError } from "../provider_error.ts";
import type { Choice, PayloadDecoder, Reply } from "../reply.ts";
import { noteCounts } from "../token_counts.ts";
import { asList, asObject, asText } from "../wire.ts";

/** What a choice needs remembered between events. */
interface ChoiceState {
  /** Calls by the provider's index (a number) and by its id (a string). */
  calls: Map<unknown, PendingCall>;
  /** OpenRouter's `reasoning_details`, with their fragments joined. */
  details: JsonObject[];
  streamed?: boolean;
}

/** Makes the decoder for one reply. */
export function openAIChatDecoder(reply: Reply): PayloadDecoder {
  const states: ChoiceState[] = [];
  return (payload, bare) => {
    noteCounts(reply.counts, payload.usage ?? asObject(payload.x_groq).usage);
    for (const entry of asList(payload.choices)) {
      if (!isObject(entry)) continue;
      const choice = reply.choice(entry.index);
      const state = states[choice.index] ??= { calls: new Map(), details: [] };
      // Perplexity sends both: a running `message` in streams, an empty `delta` otherwise.
      const whole = !state.streamed && (bare || !entry.delta) && entry.message;
      const delta = asObject(whole || entry.delta);
      state.streamed = true;

      const detailed = delta.reasoning_details &&
        readDetails(reply, choice, state, delta.reasoning_details);
      choice.reason(delta.reasoning_content || delta.reasoning || detailed);
      const content = delta.content ?? entry.text;
      if (Array.isArray(content)) readParts(choice, content);
      else choice.text(content);
      choice.refuse(delta.refusal);
      if (delta.images) readParts(choice, asList(delta.images));
      if (isObject(delta.audio)) {
        reply.progress++;
        choice.transcript += asText(delta.audio.transcript);
        // Only the request says which format the sound is in.
        choice.media("file", delta.audio.data, "audio/*");
      }
      if (delta.tool_calls) {
        for (const fragment of asList(delta.tool_calls)) {
          readFragment(reply, choice, state, asObject(fragment), !!whole);
        }
      } else if (delta.function_call) {
        readFragment(
          reply,
          choice,
          state,
          { function: delta.function_call },
          false,
        );
      }

      // Moonshot puts the usage on the choice.
      noteCounts(reply.counts, entry.usage);
      const raw = asText(entry.finish_reason);
      if (entry.error || raw && /error|insufficient/.test(raw)) {
        throw providerError(
          payload.error ? payload : entry,
          undefined,
          `The provider ended the reply with "${raw}".`,
        );
      }
      if (raw) choice.raw = raw;
    }
  };
}

/** Mistral sends content as a list of typed parts, and OpenRouter pictures. */
function readParts(choice: Choice, parts: readonly unknown[]): void {
  for (const part of parts.map(asObject)) {
    choice.reason(part.thinking);
    for (const thought of asList(part.thinking)) {
      choice.reason(asObject(thought).text);
    }
    choice.text(part.text);
    choice.media("image", asObject(part.image_url).url);
  }
}

/** Keeps `reasoning_details` for replay, and gives the text in them. */
function readDetails(
  reply: Reply,
  choice: Choice,
  { details }: ChoiceState,
  fragments: unknown,
): string {
  let words = "";
  for (const fragment of asList(fragments)) {
    if (!isObject(fragment)) continue;
    const field = fragment.type === "reasoning.summary" ? "summary" : "text";
    const piece = asText(fragment[field]);
    const last = details.at(-1);
    words += piece;
    if (!last) choice.keep({ reasoning_details: details });
    if (
      last && last.type === fragment.type && last.index === fragment.index &&
      !last.signature && !fragment.data
    ) {
      last[field] = append(asText(last[field]), piece);
      if (asText(fragment.signature)) last.signature = fragment.signature;
    } else details.push(reply.copy(fragment));
  }
  return words;
}

/**
 * Adds a fragment to its call. Servers omit, repeat and reuse both `index` and
 * `id`, so neither alone says where a call begins.
 */
function readFragment(
  reply: Reply,
  choice: Choice,
  { calls }: ChoiceState,
  fragment: JsonObject,
  whole: boolean,
): void {
  const { name: sentName, arguments: piece } = asObject(fragment.function);
  const name = asText(sentName);
  const id = asText(fragment.id);
  // Snowflake sends a call of empty fields with every reply.
  if (!id && !name && !piece && !fragment.extra_content) return;
  const index = typeof fragment.index === "number" ? fragment.index : undefined;
  const last = choice.calls.at(-1);
  const atIndex = index === undefined ? last : calls.get(index);
  let call = atIndex;
  if (id && id !== call?.sentId && (call || !name)) {
    call = calls.get(id) ?? call;
  }
  if (!call && !id && !name && !last?.balanced) call = last;

  if (call && !whole && (id || name || call.balanced)) {
    const otherId = id && call.sentId && id !== call.sentId;
    const opens = isObject(piece) || /^\s*\{/.test(asText(piece));
    const renamed = name && call.name && name !== call.name;
    // Some servers send a finished call's arguments once more, or "{}" after them.
    if (
      call.balanced && !renamed && (id ? id === call.sentId : !name) &&
      (piece === call.text || piece === "{}")
    ) return;
    if (renamed && !otherId && !call.text && index !== undefined) {
      // The name itself came in pieces.
      call.name = name.startsWith(call.name) ? name : call.name + name;
    } else if (
      renamed ||
      otherId && (name ? opens || !piece : call.balanced && !piece) ||
      name && opens && call.balanced && (!id || call.text !== "{}")
    ) call = undefined;
  }
  if (!call || whole) call = choice.startCall();
  // Some open with "{}" as a placeholder, and then send the real arguments.
  else if (call.balanced && call.text === "{}" && asText(piece).trim()) {
    call.text = "";
  }
  if (call !== atIndex) calls.set(index, call);
  if (id) calls.set(id, call);
  if (fragment.extra_content) {
    call.extra = { extra_content: reply.copy(fragment.extra_content) };
  }
  choice.extend(call, piece, id, name);
}
