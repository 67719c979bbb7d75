/**
 * Every format, from the provider's side.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { WireFormat } from "../../protocol/message.ts";
import { anthropic } from "./anthropic.ts";
import { cognikit } from "./cognikit.ts";
import { Conversation } from "./conversation.ts";
import { gemini } from "./gemini.ts";
import { openAIChat } from "./openai_chat.ts";
import { openAIResponses } from "./openai_responses.ts";
import type { Wire } from "./wire.ts";

/** The formats by name. */
export const WIRES: Record<WireFormat, Wire> = {
  cognikit,
  "openai-chat": openAIChat,
  "openai-responses": openAIResponses,
  anthropic,
  gemini,
};

/** Reads a request's body as its provider would. A refusal is in `problem`. */
export function readConversation(
  format: WireFormat,
  body: JsonObject,
  model: string = "",
): Conversation {
  const read = new Conversation();
  try {
    WIRES[format].read(body, read, model);
  } catch (error) {
    read.require(false, `the body is not in the ${format} format (${error})`);
  }
  read.closeCalls();
  read.require(read.messages.length || read.system, "there are no messages");
  return read;
}
