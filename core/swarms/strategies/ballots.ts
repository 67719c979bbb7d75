/**
 * Counts votes that mean the same as one.
 * @module
 */

/** One agent's vote. */
export interface Ballot {
  /** What it voted for, in its own spelling. */
  choice: string;
  /** How much the vote counts. */
  weight: number;
}

const PUNCTUATION = /[\p{P}`~]/gu;

/** What is left of a choice without case, Markdown and punctuation. `C#`, `-1` and `1.5` keep theirs. */
function essence(choice: string): string {
  const text = choice.normalize("NFKC").toLowerCase();
  return text.replace(PUNCTUATION, (mark, at: number) => {
    const before = text[at - 1] ?? "";
    const beforeDigit = /\d/.test(text[at + 1] ?? "");
    const meant = mark === "#" ? /\p{L}/u.test(before) : mark === "%" ||
      (beforeDigit && /[-.,:/]/.test(mark) && !/\p{L}/u.test(before));
    return meant ? mark : " ";
  }).replace(/\s+/g, " ").trim();
}

/** Sums the ballots by choice, the heaviest first. Each choice is spelt as its first voter did. */
export function count(ballots: readonly Ballot[]): Ballot[] {
  const totals = new Map<string, Ballot>();
  for (const { choice, weight } of ballots) {
    const key = essence(choice);
    const total = totals.get(key) ?? { choice, weight: 0 };
    totals.set(key, { ...total, weight: total.weight + weight });
  }
  return [...totals.values()].sort((a, b) => b.weight - a.weight);
}

/** A choice as it is shown: short, on one line, and without the Markdown or full stop around it. */
export function tidy(choice: string): string | undefined {
  const text = choice.slice(0, 500).replace(/\s+/g, " ")
    .replace(/^[ *_`"'“]+|[ *_`"'”.!。]+$/g, "");
  return essence(text) ? text : undefined;
}
