/**
 * Decodes Gemini's `generateContent`.
 * @module
 */

import {
  isObject,
  type JsonObject,
  MAX_JSON_DEPTH,
} from "../../protocol/json.ts";
import type { PendingCall } from "../pending_call.ts";
import type { Choice, PayloadDecoder, Reply } from "../reply.ts";
import { noteCounts } from "../token_counts.ts";
import { asList, asObject, asText } from "../wire.ts";

const MAX_PATH_LENGTH = 65_536;

/** A call whose arguments Vertex AI is sending value by value. */
interface OpenCall {
  call: PendingCall;
  args: JsonObject;
  valid: boolean;
}

/** Makes the decoder for one reply. */
export function geminiDecoder(reply: Reply): PayloadDecoder {
  const openCalls = new Map<Choice, OpenCall>();

  function readCall(
    choice: Choice,
    sent: JsonObject,
    extra?: JsonObject,
  ): void {
    let open = openCalls.get(choice);
    if (sent.name || !open) {
      if (!sent.name && !sent.args) return;
      const call = choice.startCall();
      choice.extend(call, sent.args, sent.id, sent.name);
      open = { call, args: Object.create(null), valid: !call.broken };
      openCalls.set(choice, open);
    }
    const { call, args } = open;
    call.extra ??= extra;
    let more = sent.willContinue;
    for (const partial of asList(sent.partialArgs).map(asObject)) {
      reply.progress++;
      open.valid &&= setPath(reply, args, partial);
      more ||= partial.willContinue;
    }
    call.broken = !!more || !open.valid;
    if (more) return;
    openCalls.delete(choice);
    if (!call.text && open.valid) choice.extend(call, args);
  }

  function readPart(choice: Choice, part: JsonObject): void {
    const { text, functionCall } = part;
    const thoughtSignature = asText(part.thoughtSignature);
    const extra = thoughtSignature ? { thoughtSignature } : undefined;
    if (functionCall) readCall(choice, asObject(functionCall), extra);
    else if (part.thought) {
      choice.reason(text);
      if (extra) choice.keep(reply.copy(part));
    } else if (text !== undefined) {
      // A signed part must not be merged with its neighbours.
      if (extra) choice.startText(extra);
      choice.text(text);
      if (extra) choice.textPart = undefined;
    } else if (Object.keys(part).length) {
      const { data, mimeType } = asObject(part.inlineData);
      const image = asText(mimeType).startsWith("image");
      choice.media(image ? "image" : "file", data, mimeType);
      choice.keep(reply.copy(part));
    }
  }

  return (payload) => {
    noteCounts(reply.counts, payload.usageMetadata);
    for (const candidate of asList(payload.candidates)) {
      if (!isObject(candidate)) continue;
      const choice = reply.choice(candidate.index);
      for (const part of asList(asObject(candidate.content).parts)) {
        readPart(choice, asObject(part));
      }
      // Older models put a reason on every chunk, so it does not end the stream.
      const raw = asText(candidate.finishReason);
      if (raw && raw !== "FINISH_REASON_UNSPECIFIED") choice.raw = raw;
    }
    const blocked = asText(asObject(payload.promptFeedback).blockReason);
    if (blocked) {
      const choice = reply.choice();
      choice.raw = blocked;
      choice.finish.finishReason = "content-filter";
      reply.ended = true;
    }
  };
}

/** Sets the value at a path such as `$.stops[0].city`; strings add up. Gives whether it fit. */
function setPath(reply: Reply, root: JsonObject, partial: JsonObject): boolean {
  const path = asText(partial.jsonPath).slice(1);
  // Each step's match takes some 200 bytes, so they are not counted first.
  if (path.length > MAX_PATH_LENGTH) return false;
  const steps = [...path.matchAll(/\.([^.[]+)|\[(\d+)]|\[(['"])(.*?)\3]/gy)];
  if (steps.length > MAX_JSON_DEPTH) return false;
  let owner = root;
  for (const [at, step] of steps.entries()) {
    const key = step[1] ?? step[2] ?? step[4];
    // An index past the end would make an array as large as the index.
    if (Array.isArray(owner) && !(Number(step[2]) <= owner.length)) break;
    const next = steps[at + 1];
    if (!next) {
      owner[key] = typeof partial.stringValue === "string"
        ? asText(owner[key]) + partial.stringValue
        : partial.numberValue ?? partial.boolValue ?? null;
      return step.index + step[0].length === path.length &&
        (owner[key] === null || typeof owner[key] !== "object");
    }
    // With no prototype, `__proto__` is a key like any other.
    const child = owner[key] ??= reply.count(
      next[2] ? [] : Object.create(null),
    );
    if (typeof child !== "object") break;
    owner = child as JsonObject;
  }
  return false;
}
