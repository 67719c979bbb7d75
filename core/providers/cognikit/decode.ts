/**
 * Decodes CogniKit's own format: one `StreamChunk` per event, or one JSON reply.
 * @module
 */

import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { Replay, ToolResult } from "../../protocol/message.ts";
import { madeUpId, PendingCall } from "../pending_call.ts";
import type { Choice, PayloadDecoder, Reply } from "../reply.ts";
import { noteCounts } from "../token_counts.ts";
import { asList, asObject, asText } from "../wire.ts";

/** Deltas become calls only for a backend that does not put them together itself. */
function dropDrafts(choice: Choice): void {
  choice.parts.length = choice.calls.length = 0;
}

function readMedia(choice: Choice, sent: unknown): void {
  const { type, url, data, mediaType } = asObject(sent);
  choice.media(type === "image" ? type : "file", url ?? data, mediaType);
}

/** Makes the decoder for one reply. */
export function cogniKitDecoder(reply: Reply): PayloadDecoder {
  let indexed = false;
  let lastId = "";
  /** Calls that have come as deltas, by the backend's id. */
  const drafts = new Map<string, PendingCall>();

  /** Emits a call at once, since the backend may go on to send its result. */
  function readCall(choice: Choice, sent: JsonObject): void {
    const call = new PendingCall();
    call.append(sent.arguments);
    const name = asText(sent.name);
    const id = asText(sent.id) || madeUpId();
    const parsed = name && reply.count(call.parse());
    dropDrafts(choice);
    if (parsed) {
      choice.emit({
        type: "tool-call",
        toolCall: { id, name, arguments: parsed },
      });
    } else invalid(choice, { id, name, rawArguments: call.text });
  }

  function invalid(choice: Choice, sent: JsonObject): void {
    dropDrafts(choice);
    (choice.finish.invalidToolCalls ??= []).push(reply.count({
      id: asText(sent.id),
      name: asText(sent.name),
      rawArguments: asText(sent.rawArguments),
    }));
  }

  function readFinish(
    choice: Choice,
    sent: JsonObject,
    { reasoning, replay }: JsonObject,
  ): void {
    const { finish } = choice;
    noteCounts(reply.counts, sent.usage);
    choice.raw = asText(sent.finishReason) || "stop";
    finish.rawFinishReason = asText(sent.rawFinishReason) ||
      (/^(stop|length|tool-calls|content-filter|refusal|abort|other)$/
          .test(choice.raw)
        ? undefined
        : choice.raw);
    for (const call of asList(sent.invalidToolCalls)) {
      invalid(choice, asObject(call));
    }

    if (asList(reasoning).length) {
      finish.reasoning = asList(reasoning).map(asObject).map((block) =>
        reply.count({
          text: asText(block.text),
          ...asText(block.signature) && { signature: asText(block.signature) },
        })
      );
    }
    const { parts } = asObject(replay);
    if (Array.isArray(parts) && parts.every(isObject)) {
      finish.replay = reply.copy(replay) as Replay;
    }
  }

  function readWhole(sent: JsonObject, index: number): void {
    const choice = reply.choice(index);
    const message = asObject(sent.message);
    for (const block of asList(message.reasoning)) {
      choice.reason(asObject(block).text);
    }
    choice.text(message.content);
    for (const part of asList(message.content)) {
      choice.text(asObject(part).text);
    }
    for (const call of asList(message.toolCalls)) {
      readCall(choice, asObject(call));
    }
    for (const result of asList(message.toolResults)) {
      readResult(choice, result);
    }
    for (const media of asList(sent.media)) readMedia(choice, media);
    readFinish(choice, sent, message);
  }

  function readResult(choice: Choice, result: unknown): void {
    if (!isObject(result)) return;
    const toolResult = reply.copy(result) as unknown as ToolResult;
    choice.emit({ type: "tool-result", toolResult });
  }

  return (payload) => {
    const { type, index } = payload;
    if (type === undefined && isObject(payload.message)) {
      const choices = asList(payload.choices);
      (choices.length ? choices : [payload]).map(asObject).forEach(readWhole);
      noteCounts(reply.counts, payload.usage);
      reply.ended = true;
      return;
    }
    indexed ||= index !== undefined;
    switch (type) {
      case "text-delta":
        return reply.choice(index).text(payload.textDelta);
      case "reasoning-delta":
        return reply.choice(index).reason(payload.reasoningDelta);
      case "tool-call-delta": {
        const sent = asObject(payload.delta);
        const choice = reply.choice(index);
        const id = asText(sent.id) || lastId;
        const key = `${typeof index === "number" ? index : 0} ${lastId = id}`;
        let call = drafts.get(key);
        if (!call) drafts.set(key, call = choice.startCall());
        return void choice.extend(call, sent.arguments, id, sent.name);
      }
      case "tool-call":
        return readCall(reply.choice(index), asObject(payload.toolCall));
      case "tool-result":
        return readResult(reply.choice(index), payload.toolResult);
      case "media":
        return readMedia(reply.choice(index), payload.media);
      case "metadata":
        if (isObject(payload.metadata)) {
          reply.emit({ type, metadata: reply.copy(payload.metadata) });
        }
        return;
      case "finish":
        readFinish(reply.choice(index), payload, payload);
        // Other choices may follow, and so may the next step after a tool call.
        reply.ended = !indexed && payload.finishReason !== "tool-calls";
    }
  };
}
