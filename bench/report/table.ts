/**
 * Results as text.
 * @module
 */

import { judge, OURS, type Result } from "../harness/row.ts";

/** A figure to three significant digits. */
export function round(value: number): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

/** A lead, rounded down so that it never seems to meet a target that it misses. */
export function formatLead(lead: number): string {
  return `${(Math.floor(lead * 10) / 10).toFixed(1)}×`;
}

function cells(result: Result): string[] {
  const { name, title, unit, target, figures } = result;
  const { [OURS]: ours, ...peers } = figures;
  const { lead, met } = judge(result);
  const order = result.moreIsBetter ? -1 : 1;
  return [
    `\`${name}\``,
    `${title} (${unit})`,
    round(ours),
    Object.entries(peers).sort((a, b) => order * (a[1] - b[1]))
      .map(([peer, figure]) => `${peer} ${round(figure)}`).join("; "),
    lead === undefined ? "" : formatLead(lead),
    !target
      ? ""
      : "times" in target
      ? `${target.times}×`
      : `≤ ${target.atMost}`,
    !target ? "" : met ? "yes" : "**no**",
  ];
}

/** A Markdown table, padded to read well in a terminal. */
export function table(results: readonly Result[]): string {
  const head = [
    "Row",
    "Work",
    OURS,
    "Peers, best first",
    "Lead",
    "Target",
    "Met",
  ];
  return markdown(head, results.map(cells));
}

/** Any cells as such a table. */
export function markdown(head: string[], body: string[][]): string {
  const widths = head.map((title, i) =>
    Math.max(title.length, ...body.map((row) => row[i].length))
  );
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((row) => `| ${row.map((c, i) => c.padEnd(widths[i])).join(" | ")} |`)
    .join("\n");
}
