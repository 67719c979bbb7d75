/**
 * Interleaved rounds and their medians.
 * @module
 */

import { type Figures, OURS } from "./row.ts";

/** The middle value. */
export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/**
 * Samples one contender at a time, in an order that rotates, so that a change
 * in the machine's speed falls on all alike.
 *
 * @param options.least Rounds after which a peer that costs over twice the best
 * peer sits out. It cannot change the ratio, and would take most of the time.
 */
export async function interleave<C extends { name: string }>(
  contenders: readonly C[],
  sample: (contender: C) => Promise<number>,
  { rounds = 7, least = 3 } = {},
): Promise<Figures> {
  const samples = new Map(contenders.map((each) => [each, [] as number[]]));
  const figure = (contender: C) => median(samples.get(contender)!);
  let playing = [...contenders];
  for (let round = 1; round <= rounds; round++) {
    for (const each of playing) samples.get(each)!.push(await sample(each));
    playing.push(playing.shift()!);
    if (round !== least) continue;
    const peers = playing.filter(({ name }) => name !== OURS);
    const best = Math.min(...peers.map(figure));
    playing = playing.filter((c) => c.name === OURS || figure(c) <= 2 * best);
  }
  return Object.fromEntries(contenders.map((c) => [c.name, figure(c)]));
}
