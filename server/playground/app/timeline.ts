/**
 * What each run spent its time and tokens on.
 * @module
 */

import type { Usage } from "../../../core/protocol/usage.ts";
import { badge, h, mark, type State } from "./dom.ts";
import { count, duration, note } from "./values.ts";

/** Every bar moves when a run gets longer, so their number is bounded. */
const MAX_ROWS = 300;

/** Gives a bar its colour. */
export type Kind = "wait" | "reasoning" | "text" | "tool" | "step";

/** How a step ended. Without `at` or `took`, it has no length. */
export interface Ending {
  /** By default `done`. */
  state?: State;
  /** When, on the clock that its start was read from. */
  at?: number;
  /** Milliseconds. */
  took?: number;
  /** What it used, if that is known. */
  tokens?: number;
}

interface Row {
  element: HTMLElement;
  figure: HTMLElement;
  from: number;
}

/** One run, over all its legs. The time between legs is left out. */
export class RunTimeline {
  /** The run's card. */
  readonly element: HTMLElement;
  readonly #badge = badge("running");
  readonly #rows = h("ol.spans");
  readonly #totals = h("dl.totals");
  readonly #remark = note("");
  /** The steps under way. Several may share a key, and then end in order. */
  readonly #open = new Map<string, Row[]>();
  #origin: number | undefined;
  #length = 0;
  #steps = 0;
  #usage: Partial<Usage> = {};

  /** Makes the card of a run that has begun. */
  constructor(title: string) {
    const header = h("header", {}, h("h3", { title }, title), this.#badge);
    const parts = [header, this.#rows, this.#totals, this.#remark];
    this.element = h("section.card.stack", {}, ...parts);
  }

  /** A step begins, at a time in milliseconds. */
  begin(key: string, label: string, kind: Kind, at: number): void {
    if (++this.#steps > MAX_ROWS) {
      return this.remark(
        `The first ${MAX_ROWS} of ${count(this.#steps)} steps.`,
      );
    }
    this.#origin ??= at - this.#length;
    const from = Math.max(0, at - this.#origin);
    const figure = h("span.figure");
    const name = h("span.name", { title: label }, label);
    const element = h(`li.${kind}`, {}, name, figure, h("span.track"));
    element.dataset.state = "running";
    element.style.setProperty("--from", `${from}`);
    this.#rows.append(element);
    this.#open.set(key, [...this.#open.get(key) ?? [], {
      element,
      figure,
      from,
    }]);
    this.#reach(from);
  }

  /** The oldest open step with this key ends. */
  end(key: string, { state = "done", at, took, tokens }: Ending): void {
    const row = this.#open.get(key)?.shift();
    if (!row) return;
    if (at !== undefined) took = Math.max(0, at - this.#origin! - row.from);
    row.element.dataset.state = state;
    row.element.style.setProperty("--took", `${took ?? 0}`);
    row.figure.textContent = [
      state !== "done" && state,
      tokens !== undefined && `${count(tokens)} tokens`,
      took !== undefined && duration(took),
    ].filter(Boolean).join(" · ");
    this.#reach(row.from + (took ?? 0));
  }

  /** Takes back the open steps, of a leg that the server refused. */
  retract(): void {
    for (const { element } of [...this.#open.values()].flat()) {
      element.remove();
      this.#steps--;
    }
    this.#open.clear();
  }

  /** Sets the run's state. Any but `running` ends the leg, and its open steps with it. */
  settle(state: State, at?: number, words?: string): void {
    mark(this.#badge, state, words);
    if (state === "running") return;
    for (const [key, rows] of this.#open) {
      while (rows.length) this.end(key, { state, at });
    }
    this.#open.clear();
    this.#origin = undefined;
    this.total(this.#usage);
  }

  /** Shows what the whole run has used so far. */
  total(usage: Partial<Usage>): void {
    this.#usage = usage;
    const figures: [string, number | undefined][] = [
      ["Tokens", usage.totalTokens],
      ["In", usage.inputTokens],
      ["Out", usage.outputTokens],
      ["Reasoning", usage.reasoningTokens || undefined],
      ["Cached", usage.cachedInputTokens || undefined],
    ];
    const shown = figures.flatMap(([name, value]) =>
      value === undefined ? [] : [[name, count(value)]]
    );
    this.#totals.replaceChildren(
      ...[["Time", duration(this.#length)], ...shown].map(([name, value]) =>
        h("div", {}, h("dt", {}, name), h("dd", {}, value))
      ),
    );
  }

  /** Says something about the figures. */
  remark(text: string): void {
    this.#remark.textContent = text;
  }

  #reach(time: number): void {
    this.#length = Math.max(this.#length, time);
    this.#rows.style.setProperty("--length", `${this.#length || 1}`);
  }
}
