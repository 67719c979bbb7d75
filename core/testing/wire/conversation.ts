/**
 * Rebuilds neutral messages from a request, and holds them to the rules that
 * all providers share.
 * @module
 */

import type {
  ContentPart,
  MediaPart,
  Message,
  ToolCall,
  ToolResult,
} from "../../protocol/message.ts";
import { parseArguments, sign, SIGNED } from "./wire.ts";

/** Gives a part for a web URL or a base64 `data:` URL. */
export function mediaPart(
  type: MediaPart["type"],
  url: string,
  filename?: string,
): MediaPart {
  const head = /^data:([^;,]+);base64,/.exec(url);
  const source = head
    ? { data: url.slice(head[0].length), mediaType: head[1] }
    : { url };
  return { type, ...source, ...filename && { filename } };
}

/** Gives the text of a string or of a list of text blocks. */
export function textOf(content?: string | { text?: string }[] | null): string {
  return Array.isArray(content)
    ? content.map((block) => block.text ?? "").join("")
    : content ?? "";
}

/** A request's conversation, built in the order of its body. */
export class Conversation {
  /** The instructions that precede the messages. */
  system?: string;
  /** The messages so far. */
  messages: Message[] = [];
  /** The names of the tools. */
  tools: string[] = [];
  /** The first reason to refuse the request. */
  problem?: string;
  #ids = new Set<string>();
  #waiting = new Map<string, string>();

  /** Notes a reason to refuse the request unless `ok` is truthy. */
  require(ok: unknown, problem: string): void {
    if (!ok) this.problem ??= problem;
  }

  /** Refuses a signature that was issued for other text, or was changed. */
  verify(text: string, signature: string = ""): void {
    const ours = signature.includes(SIGNED) ||
      signature.includes(sign(text).slice(SIGNED.length));
    this.require(
      signature && (!ours || signature === sign(text)),
      "a signed block was altered: it must be sent back exactly as it came",
    );
  }

  /** Notes that no more results can follow the last calls. */
  closeCalls(): void {
    for (const id of this.#waiting.keys()) {
      this.require(false, `tool call "${id}" has no result directly after it`);
    }
    this.#waiting.clear();
  }

  /** Adds a system or user message. */
  add(role: "system" | "user", content: string | ContentPart[]): void {
    this.closeCalls();
    if (role === "system" && !this.messages.length) {
      const text = textOf(content as string);
      this.system = this.system ? `${this.system}\n\n${text}` : text;
      return;
    }
    const [first, more] = content;
    const plain = typeof first === "object" && first.type === "text" && !more;
    this.messages.push({ role, content: plain ? first.text : content });
  }

  /** Gives the assistant message under way, or starts one. */
  assistant(fresh: boolean = false): Message & { content: string } {
    if (fresh || this.messages.at(-1)?.role !== "assistant") {
      this.closeCalls();
      this.messages.push({ role: "assistant", content: "" });
    }
    return this.messages.at(-1) as Message & { content: string };
  }

  /** Adds reasoning to the assistant message. */
  reason(text: string, signature?: string): void {
    (this.assistant().reasoning ??= []).push(
      signature ? { text, signature } : { text },
    );
  }

  /** Adds a call to the assistant message. `validId` is the provider's rule. */
  call(
    id: string,
    name: string,
    input: ToolCall["arguments"] | string,
    validId: RegExp,
  ): void {
    const parsed = typeof input === "string" ? parseArguments(input) : input;
    (this.assistant().toolCalls ??= []).push({
      id,
      name,
      arguments: parsed ?? {},
    });
    this.require(
      validId.test(id ?? ""),
      `tool call id "${id}" does not match ${validId}`,
    );
    this.require(!this.#ids.has(id), `tool call id "${id}" is used twice`);
    this.require(
      /^[\w.:-]{1,128}$/.test(name ?? ""),
      `"${name}" is not a tool name`,
    );
    this.require(parsed, `the arguments of "${id}" are not a JSON object`);
    this.#ids.add(id);
    this.#waiting.set(id, name);
  }

  /** Adds the images and files of the last result to its message. */
  attach(parts: ContentPart[]): void {
    const last = this.messages.at(-1)!;
    const media = parts.filter((part) => part.type !== "text");
    if (media.length) {
      last.content = [...last.content as ContentPart[], ...media];
    }
  }

  /** Adds a result. Where the format has no flag, its text says if it is an error. */
  result(toolCallId: string, text: string, failed?: boolean): void {
    const toolName = this.#waiting.get(toolCallId) ?? "";
    this.require(
      this.#waiting.delete(toolCallId),
      `the result for "${toolCallId}" follows no unanswered tool call`,
    );
    const marked = failed === undefined && text.startsWith("Error: ");
    const result: ToolResult = failed || marked
      ? { toolCallId, toolName, error: marked ? text.slice(7) : text }
      : { toolCallId, toolName, result: text };
    const last = this.messages.at(-1);
    if (last?.toolResults) last.toolResults.push(result);
    else {this.messages.push({
        role: "tool",
        content: "",
        toolResults: [result],
      });}
  }
}
