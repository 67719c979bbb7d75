/**
 * A conversation on the page, from stored messages and from a stream's events.
 * @module
 */

import type { ClientEvent } from "../../../core/http/client_types.ts";
import type { Decision } from "../../../core/protocol/run.ts";
import { parseJson } from "../../../core/providers/wire.ts";
import type { ThreadMessage } from "../../../core/runtime/thread_view.ts";
import { badge, h, mark, type State } from "./dom.ts";
import { markdown, StreamedMarkdown } from "./markdown.ts";
import { gist, labelled, note } from "./values.ts";

/** A message's words. Pictures and files are named, and never fetched. */
export function textOf({ content }: ThreadMessage): string {
  if (typeof content === "string") return content;
  return content.map((part) =>
    part.type === "text" ? part.text : `[${part.type.split("_")[0]}]`
  ).join("\n");
}

class ToolCard {
  readonly element: HTMLElement;
  readonly badge = badge("running");
  readonly #gist = h("span.gist");
  readonly #arguments = h("div");
  /** A stream repeats the model's own arguments, and says nothing of a decision. */
  decision: Decision | undefined;

  constructor(name: string) {
    const summary = [h("code", {}, name), this.#gist, this.badge];
    this.element = h(
      "details.card.tool",
      {},
      h("summary", {}, ...summary),
      this.#arguments,
    );
  }

  setArguments(value: unknown, label = "Arguments"): void {
    this.#gist.textContent = gist(value ?? {}).textContent;
    this.#arguments.replaceChildren(labelled(label, value));
  }

  setResult(result: unknown, error: string | undefined): void {
    const failed = error !== undefined;
    const { approved, updatedArguments } = this.decision ?? {};
    if (approved === false) mark(this.badge, "stopped", "declined");
    else mark(this.badge, failed ? "failed" : "done");
    if (updatedArguments) {
      this.setArguments(updatedArguments, "Arguments, as edited");
    }
    this.element.append(
      failed ? labelled("Error", error) : labelled("Result", result),
    );
  }
}

function reasoning(body: HTMLElement, open: boolean): HTMLDetailsElement {
  const summary = h("summary", {}, "Reasoning");
  return h("details.reasoning", { open }, summary, body);
}

/** Only the part that an event concerns is touched. */
export class Transcript {
  /** Holds the messages. */
  readonly element: HTMLElement = h("div.transcript.stack");
  /** The calls that have no result yet. */
  readonly #calls = new Map<string, ToolCard>();
  #part: StreamedMarkdown | undefined;
  #reasoning: HTMLDetailsElement | undefined;
  #argumentsText = "";

  /** Adds what a person said. */
  said(text: string, role = "user"): HTMLElement {
    const who = h("span.unseen", {}, role === "user" ? "You: " : "System: ");
    return this.add(h("div.said", {}, who, h("p", {}, text)));
  }

  /** Adds anything, after the last message. */
  add(element: HTMLElement): HTMLElement {
    return this.element.appendChild(element);
  }

  /** Adds a stored message. */
  stored(message: ThreadMessage): void {
    const { role, toolCallId = "", decision } = message;
    const text = textOf(message);
    if (role === "tool") {
      const card = this.#card(toolCallId, message.name ?? "tool");
      this.#calls.delete(toolCallId);
      card.decision = decision;
      card.setResult(parseJson(text) ?? text, message.error);
    } else if (role === "assistant") {
      if (message.reasoning) {
        this.add(reasoning(markdown(message.reasoning), false));
      }
      if (text) this.add(markdown(text));
      for (const call of message.toolCalls ?? []) {
        this.#card(call.id, call.name).setArguments(call.arguments);
      }
      if (message.metadata?.interrupted) {
        this.add(note("This reply was cut off."));
      }
    } else this.said(text, role);
  }

  /** Shows an event of the run. */
  take(event: ClientEvent): void {
    switch (event.type) {
      case "text-start":
        this.#part = new StreamedMarkdown();
        return void this.add(this.#part.element);
      case "reasoning-start":
        this.#part = new StreamedMarkdown();
        this.#reasoning = reasoning(this.#part.element, true);
        return void this.add(this.#reasoning);
      case "text-delta":
      case "reasoning-delta":
        return this.#part?.append(event.delta);
      case "text-end":
      case "reasoning-end":
        return this.#endPart();
      case "tool-call-start":
        this.#argumentsText = "";
        return mark(this.#card(event.id, event.toolName).badge, "running");
      case "tool-call-delta":
        return void (this.#argumentsText += event.argsTextDelta);
      case "tool-call-end":
        return this.#calls.get(event.id)
          ?.setArguments(parseJson(this.#argumentsText));
      case "tool-result":
        this.#card(event.toolCallId, "tool")
          .setResult(event.result, event.error);
        return void this.#calls.delete(event.toolCallId);
    }
  }

  /** Notes the decisions that a resume has been sent with, by call id. */
  decided(decisions: Record<string, Decision> = {}): void {
    for (const [id, decision] of Object.entries(decisions)) {
      const card = this.#calls.get(id);
      if (card) card.decision = decision;
    }
  }

  /** No more events come for now. Calls with no result are left in this state. */
  settle(state: State): void {
    this.#endPart();
    for (const { badge } of this.#calls.values()) {
      if (state === "paused") mark(badge, state, "waiting");
      else mark(badge, "stopped", "no result");
    }
  }

  /** A new run begins, whose calls may have the ids of unanswered ones. */
  abandonCalls(): void {
    this.settle("stopped");
    this.#calls.clear();
  }

  #endPart(): void {
    this.#part?.end();
    if (this.#reasoning) this.#reasoning.open = false;
    this.#part = this.#reasoning = undefined;
  }

  /** A resumed run announces its calls again, and they keep their cards. */
  #card(id: string, name: string): ToolCard {
    if (!this.#calls.has(id)) {
      this.#calls.set(id, new ToolCard(name));
      this.add(this.#calls.get(id)!.element);
    }
    return this.#calls.get(id)!;
  }
}
