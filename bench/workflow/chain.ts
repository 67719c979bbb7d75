/**
 * What each library's side of the workflow rows provides.
 * @module
 */

/** A chain of nodes, each of which adds one to a count. */
export interface Chain {
  nodes: number;
  /** Saves progress in the library's in-memory store. */
  checkpoints?: boolean;
}

/** Builds the chain once. The function that it gives runs it, and gives the count. */
export type Build = (chain: Chain) => () => Promise<number>;
