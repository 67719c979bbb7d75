/**
 * What a row of the benchmark is, and how its figures are judged.
 * @module
 */

/** Our name among the contenders. */
export const OURS = "CogniKit";

/** A figure for each contender. */
export type Figures = Record<string, number>;

/** What a row says of itself. */
export interface RowInfo {
  /** What to type to run it alone. */
  name: string;
  /** What is measured. */
  title: string;
  /** Of its figures. */
  unit: string;
  /** Otherwise less is better. */
  moreIsBetter?: boolean;
  /** A lead over the best peer, or a cap on our own figure. */
  target?: { times: number } | { atMost: number };
}

/** One measurement. */
export interface Row<Rig = unknown> extends RowInfo {
  /**
   * Starts what the row needs, and leaves it to `stack` to stop. Rows
   * with the same function share one rig.
   */
  setUp(stack: AsyncDisposableStack): Promise<Rig>;
  /** Gives the figures. It throws if any contender's output is wrong. */
  measure(rig: Rig): Promise<Figures>;
}

/** A measured row. */
export interface Result extends RowInfo {
  /** The medians. */
  figures: Figures;
}

/** Gives our lead over the best peer, if the row has one, and whether the target is met. */
export function judge(
  { figures, moreIsBetter, target }: Result,
): { lead?: number; met?: boolean } {
  const { [OURS]: ours, ...peers } = figures;
  const leads = Object.values(peers)
    .map((peer) => moreIsBetter ? ours / peer : peer / ours);
  const lead = leads.length ? Math.min(...leads) : undefined;
  const met = target &&
    ("times" in target ? lead! >= target.times : ours <= target.atMost);
  return { lead, met };
}
