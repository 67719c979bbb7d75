/**
 * Decodes OpenAI Responses.
 * @module
 */

import { failure } from "../../protocol/error.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { PendingCall } from "../pending_call.ts";
import { providerError } from "../provider_error.ts";
import type { PayloadDecoder, Reply } from "../reply.ts";
import { noteCounts } from "../token_counts.ts";
import { asList, asObject, asText } from "../wire.ts";

/** Makes the decoder for one reply. */
export function openAIResponsesDecoder(reply: Reply): PayloadDecoder {
  const choice = reply.choice();
  /** Calls by their place in the output, their item's id and their `call_id`. */
  const calls = new Map<unknown, PendingCall>();
  /** For each kind of item, the places whose words have been emitted. */
  const emitted = {
    message: new Set<unknown>(),
    reasoning: new Set<unknown>(),
  };
  /** Kinds with words since their last `done` event, for servers that give no place. */
  const fresh = { message: false, reasoning: false };
  const kept = new Set<unknown>();
  const pictures = new Set<unknown>();

  function noteWords(
    kind: keyof typeof fresh,
    place: unknown,
    words: unknown,
  ): unknown {
    if (words) {
      emitted[kind].add(place);
      fresh[kind] = true;
    }
    return words;
  }

  function callAt(place: unknown): PendingCall {
    let call = place === undefined ? choice.calls.at(-1) : calls.get(place);
    if (!call) calls.set(place, call = choice.startCall());
    return call;
  }

  /** Takes a call's whole arguments, emitting only what the deltas left out. */
  function complete(call: PendingCall, whole: unknown): void {
    if (!whole) return;
    if (!call.text) choice.extend(call, whole);
    else if (typeof whole !== "string") return;
    else if (whole.startsWith(call.text)) {
      choice.extend(call, whole.slice(call.text.length));
    } else {
      call.text = "";
      call.append(whole);
    }
  }

  function readCall(place: unknown, item: JsonObject, done: boolean): void {
    const id = asText(item.call_id);
    let call = calls.get(place);
    // Some servers put every item at the same place.
    if (!call || id && call.sentId && id !== call.sentId) {
      call = (done && calls.get(id)) || choice.startCall();
    }
    calls.set(place, call);
    for (const key of [id, item.id]) if (key) calls.set(key, call);
    choice.extend(call, "", id || item.id, item.name);
    if (done) complete(call, item.arguments);
    if (item.status === "incomplete") call.broken = true;
  }

  function readItem(place: unknown, item: JsonObject, done: boolean): void {
    const { type, encrypted_content: secret } = item;
    if (type === "function_call") return readCall(place, item, done);
    if (type === "image_generation_call" && done && item.result) {
      if (pictures.has(item.result)) return;
      pictures.add(item.result);
      const format = asText(item.output_format) || "png";
      choice.media("image", item.result, `image/${format}`);
    }
    if (type !== "message" && type !== "reasoning") return;
    const unsaid = done && !emitted[type].has(place) && !fresh[type];
    const phase = asText(item.phase);
    if (done) fresh[type] = false;
    if (type === "message" && (!done || unsaid)) {
      // A part still empty was started by this item's `added` event.
      if (choice.textPart?.length === 0) choice.parts.pop();
      choice.startText(phase ? { phase } : undefined);
    }
    if (unsaid) {
      for (const entry of [...asList(item.summary), ...asList(item.content)]) {
        const { text, refusal } = asObject(entry);
        if (text || refusal) emitted[type].add(place);
        if (type === "reasoning") choice.reason(text);
        else choice.text(text);
        choice.refuse(refusal);
      }
    }
    if (done && secret && !kept.has(secret)) {
      kept.add(secret);
      choice.keep(reply.copy(item));
    }
  }

  function readResponse(response: JsonObject, status: string): void {
    noteCounts(reply.counts, response.usage);
    if (response.error || status === "failed") throw providerError(response);
    if (status === "queued" || status === "in_progress") {
      throw failure("LLM_INVALID_RESPONSE", `The response is still ${status}.`);
    }
    // Places here need not match the stream's, so words are taken only if the
    // stream had none of their kind, and calls are matched by id.
    const hadText = emitted.message.size;
    const hadThoughts = emitted.reasoning.size + kept.size;
    const streamed = new Map(calls);
    asList(response.output).map(asObject).forEach((item, at) => {
      if (item.type === "message" && hadText) return;
      if (item.type === "reasoning" && hadThoughts) return;
      const call = streamed.get(asText(item.call_id)) ??
        (streamed.get(at)?.name === item.name ? streamed.get(at) : undefined);
      const place = Symbol();
      if (call) calls.set(place, call);
      readItem(place, call ? { ...item, call_id: "" } : item, true);
    });
    choice.raw = asText(asObject(response.incomplete_details).reason) || status;
    if (choice.raw === "incomplete") choice.finish.finishReason = "length";
    reply.ended = true;
  }

  return (payload) => {
    const { type, delta } = payload;
    // Item ids change from event to event on some servers.
    const place = payload.output_index ?? payload.item_id ??
      asObject(payload.item).id;
    switch (type) {
      case "response.output_text.delta":
        return choice.text(noteWords("message", place, delta));
      case "response.refusal.delta":
        return choice.refuse(noteWords("message", place, delta));
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        return choice.reason(noteWords("reasoning", place, delta));
      case "response.function_call_arguments.delta":
        return void choice.extend(callAt(place), delta);
      case "response.function_call_arguments.done":
        return complete(callAt(place), payload.arguments);
      case "response.output_item.added":
      case "response.output_item.done":
        readItem(place, asObject(payload.item), type.endsWith("done"));
        break;
      case "response.completed":
      case "response.incomplete":
      case "response.failed": {
        const response = asObject(payload.response);
        return readResponse(
          response,
          type === "response.completed" && asText(response.status) ||
            type.slice(9),
        );
      }
      case undefined:
        if (payload.output || payload.object === "response") {
          readResponse(payload, asText(payload.status));
        }
    }
    // Any event about an item shows work, such as a search that the provider runs.
    if (place !== undefined && delta !== "") reply.progress++;
  };
}
