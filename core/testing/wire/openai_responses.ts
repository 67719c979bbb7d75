/**
 * OpenAI's Responses API, from the provider's side.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";
import type { ContentPart } from "../../protocol/message.ts";
import { mediaPart, textOf } from "./conversation.ts";
import { openAIError } from "./openai_chat.ts";
import { type Draft, fragments, named, sign, type Wire } from "./wire.ts";

interface Part {
  text?: string;
  image_url?: string;
  file_url?: string;
  file_data?: string;
  filename?: string;
}

interface Item {
  type?: string;
  role?: string;
  content: string | Part[];
  summary: Part[];
  encrypted_content?: string;
  call_id: string;
  name: string;
  arguments: string;
  output: string | Part[];
}

interface Body {
  instructions?: string;
  input: string | Item[];
  tools?: { name?: string }[];
}

const INCOMPLETE: Record<string, string | undefined> = {
  "length": "max_output_tokens",
  "content-filter": "content_filter",
  "other": "other",
};

function readPart(part: Part): ContentPart {
  const file = part.file_data ?? part.file_url;
  if (file) return mediaPart("file", file, part.filename);
  return part.image_url
    ? mediaPart("image", part.image_url)
    : { type: "text", text: part.text! };
}

const reasoningItem = ({ serial, reasoning }: Draft) => ({
  id: `rs_${serial}`,
  type: "reasoning",
  summary: [{ type: "summary_text", text: reasoning }],
  encrypted_content: sign(reasoning),
});

const textPart = (draft: Draft, text: string): JsonObject =>
  draft.finishReason === "refusal"
    ? { type: "refusal", refusal: text }
    : { type: "output_text", text, annotations: [] };

const messageItem = (draft: Draft) => ({
  id: `msg_${draft.serial}`,
  type: "message",
  status: "completed",
  role: "assistant",
  content: [textPart(draft, draft.text)],
});

const callItems = ({ serial, calls }: Draft) =>
  calls.map(({ id, ...called }, i) => ({
    id: `fc_${serial}_${i}`,
    type: "function_call",
    status: "completed",
    call_id: id,
    ...called,
  }));

const envelope = ({ serial, model }: Draft): JsonObject => ({
  id: `resp_${serial}`,
  object: "response",
  created_at: 0,
  model,
  status: "in_progress",
  error: null,
  output: [],
});

function whole(draft: Draft): JsonObject {
  const reason = INCOMPLETE[draft.finishReason];
  const used = draft.report();
  return {
    ...envelope(draft),
    status: reason ? "incomplete" : "completed",
    incomplete_details: reason ? { reason } : null,
    output: [
      ...draft.reasoning ? [reasoningItem(draft)] : [],
      ...draft.text ? [messageItem(draft)] : [],
      ...callItems(draft),
    ],
    usage: used && {
      input_tokens: used.inputTokens,
      output_tokens: used.outputTokens,
      total_tokens: used.totalTokens,
      input_tokens_details: {
        cached_tokens: used.cachedInputTokens,
        cache_write_tokens: used.cacheWriteTokens,
      },
      output_tokens_details: { reasoning_tokens: used.reasoningTokens },
    },
  };
}

/** The format of `/responses`. */
export const openAIResponses: Wire = {
  read(body, into) {
    const { instructions, input, tools = [] } = body as unknown as Body;
    into.system = instructions || undefined;
    into.tools = tools.flatMap((tool) => tool.name ?? []);
    if (typeof input === "string") return into.add("user", input);
    input.forEach((item, i) => {
      const { type, role, content } = item;
      if (type === "function_call") {
        into.call(item.call_id, item.name, item.arguments, /^.{1,64}$/);
      } else if (type === "function_call_output") {
        into.result(item.call_id, textOf(item.output));
        if (Array.isArray(item.output)) into.attach(item.output.map(readPart));
      } else if (type === "reasoning") {
        const next = input[i + 1];
        into.require(
          next && (next.role ?? "assistant") === "assistant" &&
            next.type !== "function_call_output",
          `input[${i}] is a reasoning item without the item that followed it`,
        );
        into.verify(textOf(item.summary), item.encrypted_content);
        into.reason(textOf(item.summary));
      } else if (role === "assistant") {
        into.assistant().content += textOf(content);
      } else if (role) {
        into.add(
          role === "user" ? role : "system",
          typeof content === "string" ? content : content.map(readPart),
        );
      }
    });
  },

  stream(draft) {
    let sequence = 0, index = -1, itemId = "", texting = false;
    const event = (type: string, fields: JsonObject) =>
      named(`response.${type}`, { sequence_number: sequence++, ...fields });
    const within = (type: string, fields: JsonObject) =>
      event(type, { item_id: itemId, output_index: index, ...fields });
    const open = (item: { id: string }, blank: JsonObject) => {
      itemId = item.id;
      return event("output_item.added", {
        output_index: ++index,
        item: { ...item, status: "in_progress", ...blank },
      });
    };
    const close = (item: JsonObject) =>
      event("output_item.done", { output_index: index, item });
    const refused = draft.finishReason === "refusal";
    const inText = (type: string, fields: JsonObject) =>
      within(type, { content_index: 0, ...fields });
    const kind = refused ? "refusal" : "output_text";

    return {
      start() {
        const created = event("created", { response: envelope(draft) });
        if (!draft.reasoning) return created;
        const item = reasoningItem(draft), [part] = item.summary;
        const summary = (type: string, fields: JsonObject) =>
          within(`reasoning_summary_${type}`, { summary_index: 0, ...fields });
        return created +
          open(item, { summary: [], encrypted_content: undefined }) +
          summary("part.added", { part: { ...part, text: "" } }) +
          summary("text.delta", { delta: part.text }) +
          summary("text.done", { text: part.text }) +
          summary("part.done", { part }) + close(item);
      },
      text(delta) {
        const opening = texting ? "" : open(messageItem(draft), {
          content: [],
        }) + inText("content_part.added", { part: textPart(draft, "") });
        texting = true;
        return opening + inText(`${kind}.delta`, { delta });
      },
      calls() {
        let events = "";
        if (texting) {
          const item = messageItem(draft);
          const field = refused ? "refusal" : "text";
          events = inText(`${kind}.done`, { [field]: draft.text }) +
            inText("content_part.done", { part: item.content[0] }) +
            close(item);
        }
        for (const item of callItems(draft)) {
          events += open(item, { arguments: "" });
          for (const delta of fragments(item.arguments)) {
            events += within("function_call_arguments.delta", { delta });
          }
          events += within("function_call_arguments.done", {
            name: item.name,
            arguments: item.arguments,
          }) + close(item);
        }
        return events;
      },
      end() {
        const response = whole(draft);
        return event(response.status as string, { response });
      },
    };
  },

  whole,
  error: openAIError,
  errorEvent: (error) => named("error", openAIError(error)),
};
