/**
 * Results as a picture.
 * @module
 */

import { judge, type Result } from "../harness/row.ts";
import { formatLead } from "./table.ts";

const WIDTH = 860;
const LEFT = 350;
const RIGHT = WIDTH - 60;
const TOP = 64;
const STEP = 24;

/** An SVG with a bar for each row whose target is a lead, on a log scale. */
export function chart(results: readonly Result[]): string {
  const bars = results.flatMap((result) =>
    result.target && "times" in result.target
      ? [{ title: result.title, ...result.target, ...judge(result) }]
      : []
  );
  const doublings = Math.ceil(
    Math.log2(Math.max(2, ...bars.flatMap((bar) => [bar.lead!, bar.times]))),
  );
  const x = (lead: number) =>
    Math.round(LEFT + (RIGHT - LEFT) * Math.log2(lead) / doublings);
  const bottom = TOP + bars.length * STEP;
  const heading = "Times better than the best peer";

  const grid = Array.from({ length: doublings + 1 }, (_, i) => [
    `<path d="M${x(2 ** i)} ${TOP - 4}V${bottom}" stroke="#d0d7de"/>`,
    `<text x="${x(2 ** i)}" y="${bottom + 16}" text-anchor="middle">${
      2 ** i
    }×</text>`,
  ]);
  const rows = bars.map(({ title, times, lead, met }, i) => {
    const y = TOP + i * STEP;
    const end = Math.max(x(lead!), LEFT);
    return [
      `<text x="${LEFT - 10}" y="${y + 13}" text-anchor="end">${title}</text>`,
      `<path d="M${LEFT} ${y + 9}H${end}" stroke="${
        met ? "#0969da" : "#d4a72c"
      }" stroke-width="14"/>`,
      `<path d="M${x(times)} ${y - 1}v20" stroke="#1f2328" stroke-width="2"/>`,
      `<text x="${WIDTH - 12}" y="${y + 13}" text-anchor="end">${
        formatLead(lead!)
      }</text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${
      bottom + 28
    }" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${heading}</title>`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="${LEFT}" y="24" font-size="16" font-weight="bold">${heading}</text>`,
    `<text x="${LEFT}" y="44">The mark is the target. Blue meets it; yellow does not.</text>`,
    ...grid.flat(),
    ...rows.flat(),
    "</svg>\n",
  ].join("\n");
}
