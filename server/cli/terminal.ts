/**
 * All that the command writes goes through here, so that text from a model, a
 * tool or a user can never act on the terminal.
 * @module
 */

import process from "node:process";
import { stripVTControlCharacters } from "node:util";

/** Controls other than tab and line feed, and the marks that reorder text. */
const ACTIVE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;
/** What takes no room on a screen, or may break a line. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const STYLES = { bold: 1, dim: 2, red: 31, yellow: 33 };

/** A way to set text apart. */
export type Style = keyof typeof STYLES;

/** Removes whatever a terminal would obey. Pieces of one text may be cleaned apart. */
export function harmless(text: string): string {
  return stripVTControlCharacters(text).replace(ACTIVE, "");
}

/** Puts text on one line, where it cannot pass for a line of ours. */
export function oneLine(text: string): string {
  return harmless(text).trim().replace(/\s+/g, " ");
}

/** Gives JSON in which every character shows, since people approve what they read. */
export function visibleJson(value: unknown): string {
  return (JSON.stringify(value) ?? "null").replace(
    UNSEEN,
    (character) =>
      character.split("")
        .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
        .join(""),
  );
}

function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  const { NO_COLOR, TERM } = process.env;
  const plain = !style || !stream.isTTY || NO_COLOR || TERM === "dumb";
  const safe = harmless(text);
  stream.write(plain ? safe : `\x1b[${STYLES[style]}m${safe}\x1b[0m`);
}

/** Writes to standard output. */
export function print(text: string, style?: Style): void {
  write(process.stdout, text, style);
}

/** Writes to standard error. */
export function printError(text: string, style?: Style): void {
  write(process.stderr, text, style);
}

/** Ends the process once its output has left, whatever a config has kept open. */
export async function exit(code: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((flushed) => stream.write("", flushed));
  }
  return process.exit(code);
}
