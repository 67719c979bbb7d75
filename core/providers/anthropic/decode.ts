/**
 * Decodes Anthropic Messages.
 * @module
 */

import { isObject, type JsonObject } from "../../protocol/json.ts";
import { append } from "../../sse/pieces.ts";
import { PendingCall } from "../pending_call.ts";
import type { PayloadDecoder, Reply } from "../reply.ts";
import { noteCounts } from "../token_counts.ts";
import { asList, asObject, asText } from "../wire.ts";

/** A content block that has started and not stopped. */
interface Block {
  /** For a tool of the caller's. */
  call?: PendingCall;
  /** The `input` of its start event, which counts only if no delta follows. */
  input?: PendingCall;
  /** For thinking and the provider's own tools: the block to send back. */
  value?: JsonObject;
  /** The input of one of the provider's own tools. */
  json?: PendingCall;
}

/** Makes the decoder for one reply. */
export function anthropicDecoder(reply: Reply): PayloadDecoder {
  const choice = reply.choice();
  const blocks = new Map<unknown, Block>();

  function start(index: unknown, content: JsonObject): void {
    stop(index);
    reply.progress++;
    choice.textPart = undefined;
    if (content.type === "text") choice.text(content.text);
    else if (content.type === "tool_use") {
      const call = choice.startCall();
      choice.extend(call, "", content.id, content.name);
      const input = new PendingCall();
      input.append(content.input);
      blocks.set(index, { call, input });
    } else if (asText(content.type)) {
      choice.reason(content.thinking);
      blocks.set(index, { value: reply.copy(content) });
    }
  }

  function extend(index: unknown, delta: JsonObject): void {
    if (delta.text) return choice.text(delta.text);
    let block = blocks.get(index);
    choice.reason(delta.thinking);
    if (!block && delta.partial_json) {
      blocks.set(index, block = { call: choice.startCall() });
    }
    if (block?.call) choice.extend(block.call, delta.partial_json);
    else if (block?.value) {
      const { value } = block;
      if (delta.thinking) {
        value.thinking = append(asText(value.thinking), asText(delta.thinking));
      } else if (delta.partial_json) {
        reply.progress++;
        (block.json ??= new PendingCall()).append(delta.partial_json);
      } else {
        // A signature, or the summary of a compaction block.
        for (const field of ["signature", "content"]) {
          const piece = asText(delta[field]);
          if (piece) value[field] = asText(value[field]) + piece;
        }
      }
    }
  }

  function stop(index: unknown): void {
    const { call, input, value, json } = blocks.get(index) ?? {};
    blocks.delete(index);
    if (call && input && !call.text) {
      call.broken = input.broken;
      if (input.text !== "{}") choice.extend(call, input.text);
    }
    // Anthropic refuses unsigned thinking and half-written input sent back to it.
    if (!value || json && !(value.input = reply.count(json.parse()))) return;
    if (value.type === "thinking") {
      const signature = asText(value.signature);
      if (!signature) return;
      const text = asText(value.thinking);
      (choice.finish.reasoning ??= []).push({ text, signature });
    }
    choice.keep(value);
  }

  function readMessage(message: JsonObject): void {
    noteCounts(reply.counts, message.usage);
    for (const content of asList(message.content)) {
      start(null, asObject(content));
      stop(null);
    }
    choice.raw = asText(message.stop_reason);
    // A whole reply shows a call that hit the token limit as a valid object.
    const last = choice.parts.at(-1);
    if (/max_tokens|exceeded/.test(choice.raw) && last instanceof PendingCall) {
      last.broken = true;
    }
  }

  return (payload) => {
    const { type, index } = payload;
    if (type === "content_block_delta") extend(index, asObject(payload.delta));
    else if (type === "content_block_start") {
      start(index, asObject(payload.content_block));
    } else if (type === "content_block_stop") stop(index);
    else if (type === "message_start") readMessage(asObject(payload.message));
    else if (type === "message") {
      readMessage(payload);
      reply.ended = true;
    } else if (type === "message_delta" || type === "message_stop") {
      noteCounts(reply.counts, payload.usage);
      const raw = isObject(payload.delta) && asText(payload.delta.stop_reason);
      if (raw) choice.raw = raw;
      reply.ended = type === "message_stop";
      if (raw || reply.ended) { for (const open of blocks.keys()) stop(open); }
    }
  };
}
