/**
 * Turns a conversation, whoever wrote it, into turns that a provider accepts.
 * A turn depends only on the messages before it, so a growing conversation
 * keeps its prefix, which prompt caches and Anthropic's signatures rely on.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import type {
  Message,
  ReplayPart,
  ToolCall,
  ToolResult,
  WireFormat,
} from "../protocol/message.ts";
import type { ChatRequest } from "../protocol/request.ts";
import { type Part, readContent } from "./content.ts";
import type { Dialect } from "./dialect.ts";
import { refuse, wellFormed } from "./encoding.ts";

/** One piece of an assistant turn. It has one of `text`, `call` and `opaque`. */
export interface Block {
  /** Words, which are empty only beside `extra`. */
  text?: string;
  /** A call, with an id that the provider accepts. */
  call?: ToolCall;
  /** A provider's own block. */
  opaque?: JsonObject;
  /** Provider fields to put beside the text or the call. */
  extra?: JsonObject;
}

/** A call's result. */
export interface Answer extends Pick<ToolResult, "result" | "error"> {
  /** The call, as it is sent. */
  call: ToolCall;
  /** Images and files that came with it, where the format takes them in a result. */
  parts?: Part[];
}

/** One turn. A tool turn directly follows its calls and answers each, in order. */
export type Turn =
  | { role: "system" | "user"; parts: Part[] }
  | { role: "assistant"; blocks: Block[]; message?: Message }
  | { role: "tool"; answers: Answer[] };

/** A conversation that is ready to encode. */
export interface History {
  /** The instructions that precede the first turn, if any. */
  system?: string;
  /** The turns. */
  turns: Turn[];
}

/** Gives a result as text, with a failure marked as one. */
export function answerText({ result, error }: Answer): string {
  if (error != null) return `Error: ${error}`;
  return typeof result === "string" ? result : JSON.stringify(result) ?? "";
}

/** Gives a result as text, or as a list of parts if it has any. */
export function answerContent<T>(
  text: string,
  { parts }: Answer,
  encodePart: (part: Part) => T,
): string | T[] {
  return parts
    ? (text.trim() ? [text, ...parts] : parts).map(encodePart)
    : text;
}

/** Lays text and calls over the replay. Every character and call appears once, even after edits. */
function toBlocks(
  text: string,
  calls: ToolCall[],
  parts: ReplayPart[],
): Block[] {
  const blocks: Block[] = [];
  let length = 0, called = 0;
  for (const part of parts) if (part.type === "text") length += part.length;
  const edited = length !== text.length;
  const addText = (size: number, extra?: JsonObject) => {
    const piece = wellFormed(text.slice(0, size));
    text = text.slice(size);
    if (piece || extra) blocks.push({ text: piece, extra });
  };
  for (const part of parts) {
    if (part.type === "opaque") blocks.push({ opaque: part.value });
    else if (part.type === "text") {
      addText(edited ? Infinity : part.length, part.extra);
    } else if (called < calls.length) {
      if (!length) addText(Infinity);
      blocks.push({ call: calls[called++], extra: part.extra });
    }
  }
  addText(Infinity);
  while (called < calls.length) blocks.push({ call: calls[called++] });
  return blocks;
}

/** Gives the replay that applies. Signed reasoning with no replay is Anthropic's. */
function replayParts(
  { replay, reasoning }: Message,
  format: WireFormat,
): ReplayPart[] {
  if (replay) return replay.format === format ? replay.parts : [];
  if (format !== "anthropic" || !reasoning) return [];
  return reasoning.filter((block) => block.signature).map((
    { text, signature },
  ) => ({
    type: "opaque",
    value: { type: "thinking", thinking: text, signature },
  }));
}

/** Whether a block is a step of one of Anthropic's server tools. */
const isServerStep = (block?: Block): boolean =>
  /tool/.test(block?.opaque?.type as string);

/**
 * Reads the request's conversation.
 *
 * @throws INVALID_INPUT if a call has no result, or a result no call.
 */
export function readHistory(
  request: ChatRequest,
  format: WireFormat,
  dialect: Dialect,
): History {
  const anthropic = format === "anthropic";
  const userLeads = anthropic || format === "gemini" || dialect.strictRoles;
  const validId = dialect.shortCallIds
    ? /^[a-z\d]{9}$/i
    : anthropic
    ? /^[\w-]{1,64}$/
    : format === "openai-chat"
    ? /^[!-~]{1,40}$/
    : /^[!-~]{1,64}$/;
  const toolNames = new Set(request.tools?.map((tool) => tool.name));
  const system = request.system ? [wellFormed(request.system)] : [];
  const turns: Turn[] = [];
  const usedIds = new Set<string>();
  // Some servers give parallel calls one id, so an id may await several results.
  const waiting = new Map<string, Answer[]>();
  let madeIds = 0;

  const addUser = (parts: Part[]) => {
    if (dialect.strictRoles && turns.at(-1)?.role === "tool") {
      turns.push({ role: "assistant", blocks: [{ text: "Noted." }] });
    }
    turns.push({ role: "user", parts });
  };
  /** Has the user speak, if the model could not otherwise speak next. */
  const prompt = () => {
    const last = turns.at(-1);
    if (!userLeads) return;
    if (!last) addUser(["Begin."]);
    // A turn that paused in a server tool goes on only if nothing follows it.
    else if (
      last.role === "assistant" && !dialect.prefill &&
      !isServerStep(last.blocks.at(-1))
    ) addUser(["Continue."]);
  };
  const checkAnswered = () => {
    for (const id of waiting.keys()) {
      refuse("messages", `tool call "${id}" has no result after it`);
    }
  };
  const toAnswer = ({ id, name, arguments: input }: ToolCall): Answer => {
    let sentId = id ?? "";
    while (!validId.test(sentId) || usedIds.has(sentId)) {
      sentId = `c${1e7 + madeIds++}`;
    }
    usedIds.add(sentId);
    // A name that a model made up is checked like any other.
    if (!toolNames.has(name)) {
      name = name.replace(/[^\w-]/g, "_").slice(0, 64) || "_";
    }
    return { call: { id: sentId, name, arguments: wellFormed(input ?? {}) } };
  };

  request.messages.forEach((message, index) => {
    const { role, toolCalls, toolResults } = message;
    const at = `messages[${index}]`;
    let parts = readContent(message, index);
    if (role === "system" || role === "assistant") {
      if (parts.some((part) => typeof part !== "string")) {
        refuse(at, "only user and tool messages take images and files");
      }
      const text = parts.join("");
      if (role === "system") {
        if (!text.trim()) return;
        if (!turns.length) system.push(text);
        else if (userLeads) addUser([`<system>\n${text}\n</system>`]);
        else turns.push({ role, parts: [text] });
        return;
      }
      const answers = toolCalls?.map(toAnswer) ?? [];
      const blocks = toBlocks(
        text,
        answers.map((answer) => answer.call),
        replayParts(message, format),
      );
      // Providers refuse a turn that is empty or only reasoning, as an abort leaves.
      if (
        !answers.length && !text.trim() &&
        !blocks.some((block) => isServerStep(block) || block.opaque?.inlineData)
      ) return;
      checkAnswered();
      prompt();
      turns.push({ role, blocks, message });
      if (answers.length) turns.push({ role: "tool", answers });
      for (let i = answers.length; i--;) {
        const { id } = toolCalls![i];
        waiting.get(id)?.push(answers[i]) ?? waiting.set(id, [answers[i]]);
      }
      return;
    }
    if (userLeads) {
      parts = parts.filter((part) => typeof part !== "string" || part.trim());
    }
    if (role === "tool") {
      if (!toolResults?.length) refuse(at, "a tool message needs toolResults");
      // Text content is a caption of the results, or stands in for a missing one.
      const caption = typeof message.content === "string";
      let answer!: Answer;
      for (const { toolCallId: id, result, error } of toolResults) {
        const open = waiting.get(id);
        if (!open) refuse(at, `no tool call "${id}" awaits a result`);
        answer = open.pop()!;
        if (!open.length) waiting.delete(id);
        answer.error = wellFormed(error);
        answer.result = result === undefined && caption
          ? parts[0]
          : wellFormed(result);
      }
      if (caption || !parts.length) return;
      if (anthropic || format === "openai-responses") {
        answer.parts = parts;
        return;
      }
    } else if (role !== "user") refuse(at, `"${role}" is not a role`);
    if (parts.length || !userLeads) addUser(parts);
  });
  checkAnswered();

  if (!turns.length && !system.length) refuse("messages", "they are empty");
  prompt();
  return { system: system.join("\n\n") || undefined, turns };
}
