/**
 * Finds a graph's cycles and joins, so that scheduling costs little per step.
 * @module
 */

import type { GraphNode } from "./workflow.ts";

/** What a depth-first walk found. */
interface Walk {
  /** By index, when each node was entered; 0 if it never was. */
  entered: Int32Array;
  /** By index, the latest entry at or below each node. */
  last: Int32Array;
  /** The edges that close a cycle. */
  back: [from: GraphNode, to: GraphNode][];
}

/** Keeps its own stack, since a chain may be deeper than the call stack. */
function walk(
  count: number,
  roots: Iterable<GraphNode>,
  follows: (from: GraphNode) => boolean = () => true,
): Walk {
  const entered = new Int32Array(count);
  const last = new Int32Array(count);
  const taken = new Int32Array(count);
  const back: Walk["back"] = [];
  const path: GraphNode[] = [];
  let clock = 0;
  const enter = (node: GraphNode): void => {
    entered[node.index] = ++clock;
    path.push(node);
  };
  for (const root of roots) {
    if (!entered[root.index]) enter(root);
    while (path.length) {
      const node = path[path.length - 1];
      const target = follows(node) && node.targets[taken[node.index]++];
      if (!target) last[path.pop()!.index] = clock;
      else if (!entered[target.index]) enter(target);
      else if (!last[target.index]) back.push([node, target]);
    }
  }
  return { entered, last, back };
}

/** A node on a cycle that no conditional or loop can leave, if there is one. */
export function findEndlessCycle(nodes: GraphNode[]): GraphNode | undefined {
  return walk(nodes.length, nodes, (node) => !node.choose).back[0]?.[1];
}

/** A node that no edges lead to from `entry`, if there is one. */
export function findUnreachable(
  nodes: GraphNode[],
  entry: GraphNode,
): GraphNode | undefined {
  const { entered } = walk(nodes.length, [entry]);
  return nodes.find((node) => !entered[node.index]);
}

/**
 * Marks the joins and the cycles, and gives the graph as the scheduler sees it.
 * There, an edge that leads back goes to an extra point, the end of the pass,
 * which leads to wherever the cycle can be left. So the graph has no cycles,
 * yet a join beyond a loop still waits for every pass.
 */
export function analyze(nodes: GraphNode[], entry: GraphNode): number[][] {
  const roots = nodes.filter((node) => node.sources.length === 0);
  const found = walk(nodes.length, [entry, ...roots, ...nodes]);
  const heads: GraphNode[] = [];
  for (const [from, head] of found.back) {
    head.cycle ??= {
      from: new Set(),
      end: nodes.length + heads.push(head) - 1,
    };
    head.cycle.from.add(from);
  }
  const reach = nodes.map((node) => {
    node.join = node.sources.length - (node.cycle?.from.size ?? 0) > 1;
    return node.targets.map((target) => pointOf(node, target));
  });
  return reach.concat(exitsOf(heads, nodes, found));
}

/** Where the scheduler counts `to` as waiting, when `from` has led to it. */
export function pointOf(from: GraphNode | undefined, to: GraphNode): number {
  return to.cycle?.from.has(from!) ? to.cycle.end : to.index;
}

/** The edges into and out of a node, or a cycle that is taken as one node. */
interface Border {
  sources: Iterable<GraphNode>;
  /** The nodes that it leads to, by the point at which they then wait. */
  exits: Iterable<[point: number, target: GraphNode]>;
}

/**
 * For each head, the points at which its cycle can be left. Inner cycles come
 * first and are folded into their heads, so that no outer one walks them again.
 */
function exitsOf(
  heads: GraphNode[],
  nodes: GraphNode[],
  { entered, last }: Walk,
): number[][] {
  const foldedInto = nodes.slice();
  const outermost = (node: GraphNode): GraphNode => {
    for (let up; (up = foldedInto[node.index]) !== node;) {
      node = foldedInto[node.index] = foldedInto[up.index];
    }
    return node;
  };
  const borders = new Map<GraphNode, Border>();
  const borderOf = (node: GraphNode): Border =>
    borders.get(node) ?? {
      sources: node.sources,
      exits: node.targets.map((target) => [pointOf(node, target), target]),
    };

  const innerFirst = [...heads].sort((a, b) =>
    entered[b.index] - entered[a.index]
  );
  for (const head of innerFirst) {
    const below = ({ index }: GraphNode): boolean =>
      entered[index] >= entered[head.index] &&
      entered[index] <= last[head.index];
    const body = new Set([head]);
    const sources = new Set<GraphNode>();
    for (const node of body) {
      for (const source of borderOf(node).sources) {
        if (below(source)) body.add(outermost(source));
        else sources.add(source);
      }
    }
    for (const node of body) foldedInto[node.index] = head;
    const exits = new Map<number, GraphNode>();
    for (const node of body) {
      for (const [point, target] of borderOf(node).exits) {
        if (outermost(target) !== head) exits.set(point, target);
      }
    }
    borders.set(head, { sources, exits });
  }
  return heads.map((head) =>
    Array.from(borderOf(head).exits, ([point]) => point)
  );
}
