/**
 * Shows values, errors, counts and durations.
 * @module
 */

import { button, h } from "./dom.ts";

/** Characters of a value that are laid out before the reader asks for the rest. */
const PREVIEW = 20_000;

/** Characters that reorder or hide text, and so could disguise what is being approved. */
const UNSEEN = /[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/g;

/** JSON, with nothing invisible in it. */
export function toJson(value: unknown, indent = 2): string {
  return JSON.stringify(value ?? null, null, indent).replace(
    UNSEEN,
    (unseen) => `\\u${unseen.charCodeAt(0).toString(16)}`,
  );
}

/** The start of a value, on one line. */
export function gist(value: unknown): HTMLElement {
  return h("span.gist", {}, toJson(value, 0).slice(0, 200));
}

/** Text as it is, and anything else as JSON. */
export function valueBlock(value: unknown): HTMLElement {
  const text = typeof value === "string" ? value : toJson(value);
  const block = h("pre", { tabIndex: 0 }, text.slice(0, PREVIEW));
  if (text.length > PREVIEW) {
    block.append(button(`Show all ${count(text.length)} characters`, () => {
      block.textContent = text;
      block.focus();
    }));
  }
  return block;
}

/** A value under a small heading. */
export function labelled(label: string, value: unknown): HTMLElement {
  return h("div.labelled", {}, h("span.label", {}, label), valueBlock(value));
}

/** The code of a `CogitatorError`. */
export function codeOf(error: unknown): string | undefined {
  return Object(error).code;
}

/** Says what went wrong, and is read out at once. */
export function problem(error: unknown): HTMLElement {
  const code = codeOf(error);
  // The page wrote the request, so a path in it means nothing to the reader.
  const words = `${Object(error).message ?? error}`
    .replace(/^decisions\.\S+\.updatedArguments/, "The arguments");
  return h(
    "p.problem",
    { role: "alert" },
    `${words} `,
    code && h("code", {}, code),
  );
}

/** A remark from the page itself. */
export function note(text: string): HTMLElement {
  return h("p.note", {}, text);
}

/** A whole number, with its thousands apart. */
export function count(value: number): string {
  return value.toLocaleString("en");
}

/** Milliseconds, in the unit that suits them. */
export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
