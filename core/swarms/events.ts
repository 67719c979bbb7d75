/**
 * A swarm's events, for code in the same process.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";

/** Something that happened in a run. It is safe to show to the run's owner. */
export interface SwarmEvent {
  /** Such as `agent:start` or `consensus:round`. */
  type: string;
  /** Depends on the type. */
  data: JsonObject;
  /** The run that it happened in. */
  runId: string;
  /** Epoch milliseconds. */
  timestamp: number;
}

/** The events of every run of one `Swarm`. */
export interface SwarmEvents {
  /**
   * Listens to one type, or to all with `*`. A listener's throw is logged.
   * @returns A function that stops listening.
   */
  on(type: string, listener: (event: SwarmEvent) => unknown): () => void;
}

/** Keeps listeners. */
export class Listeners implements SwarmEvents {
  readonly #all = new Set<[string, (event: SwarmEvent) => unknown]>();

  /** See {@link SwarmEvents.on}. */
  on(type: string, listener: (event: SwarmEvent) => unknown): () => void {
    const entry: [string, typeof listener] = [type, listener];
    this.#all.add(entry);
    return () => void this.#all.delete(entry);
  }

  /** Those who listen to a type. */
  of(type: string): ((event: SwarmEvent) => unknown)[] {
    return [...this.#all].flatMap(([wanted, listener]) =>
      wanted === type || wanted === "*" ? listener : []
    );
  }

  /** Forgets them all. */
  clear(): void {
    this.#all.clear();
  }
}
