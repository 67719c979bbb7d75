/**
 * Decides which nodes make up each step.
 * @module
 */

import { pointOf } from "./graph.ts";
import type { GraphNode, Workflow } from "./workflow.ts";

/**
 * The nodes that are due. A join is ready once no other due node can reach it.
 * That is kept as a count of references, so a whole run costs time in proportion
 * to its edges, and a branch that was not taken stops counting by itself.
 * Since `reach` has no cycles, some due node is always ready. So a node that is
 * due alone is never counted, and a pass through a router does not visit all its branches.
 */
export class Frontier {
  readonly #reach: Workflow["reach"];
  /** For each point: 1 if a node is due there, plus each live point that leads to it. */
  readonly #counts: Int32Array;
  /** The node that is due at each point. */
  readonly #due: (GraphNode | undefined)[];
  /** By node index, the point at which it is due. */
  readonly #points: Int32Array;
  /** By point, whether its node was passed over and has not been looked at since. */
  readonly #parked: Uint8Array;
  readonly #stack: number[] = [];
  #candidates: GraphNode[] = [];
  #size = 0;
  /** The points that have become due, and ceased to be, since the last count. */
  readonly #added: number[] = [];
  readonly #ended: number[] = [];
  /** Whether the step under way is in the counts. */
  #counted = false;

  /** Starts with nothing due. */
  constructor(reach: Workflow["reach"]) {
    this.#reach = reach;
    this.#counts = new Int32Array(reach.length);
    this.#points = new Int32Array(reach.length);
    this.#parked = new Uint8Array(reach.length);
    this.#due = new Array(reach.length).fill(undefined);
  }

  /** Makes a node due that was not. */
  add(node: GraphNode, from: GraphNode | undefined): void {
    const point = this.#points[node.index] = pointOf(from, node);
    this.#due[point] = node;
    this.#candidates.push(node);
    this.#added.push(point);
    this.#size++;
  }

  /** Ends a step. Add the nodes that it leads to afterwards. */
  finish(step: readonly GraphNode[]): void {
    for (const node of step) {
      const point = this.#points[node.index];
      this.#due[point] = undefined;
      if (this.#counted) this.#ended.push(point);
    }
    this.#size -= step.length;
  }

  /** The next step's nodes, in the order in which they were added. Empty at the end. */
  next(): GraphNode[] {
    this.#counted = this.#size !== 1 || this.#added.length !== 1;
    if (!this.#counted) {
      this.#added.pop();
      return [this.#candidates.pop()!];
    }
    // Adding first keeps all that lies ahead from being let go and counted again.
    for (const point of this.#added.splice(0)) this.#count(point, 1);
    for (const point of this.#ended.splice(0)) this.#count(point, -1);
    const step: GraphNode[] = [];
    for (const node of this.#candidates) {
      const point = this.#points[node.index];
      const waits = node.join || point !== node.index;
      if (waits && this.#counts[point] > 1) this.#parked[point] = 1;
      else step.push(node);
    }
    this.#candidates = [];
    return step.length > 1 ? step.sort((a, b) => a.index - b.index) : step;
  }

  #count(start: number, change: 1 | -1): void {
    const stack = this.#stack;
    const turning = change === 1 ? 1 : 0;
    for (
      let at: number | undefined = start;
      at !== undefined;
      at = stack.pop()
    ) {
      const count = this.#counts[at] += change;
      if (count === turning) {
        for (const next of this.#reach[at]) stack.push(next);
      } else if (count === 1 && this.#parked[at]) {
        this.#parked[at] = 0;
        this.#candidates.push(this.#due[at]!);
      }
    }
  }
}
