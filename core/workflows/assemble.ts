/**
 * Links a builder's nodes into a graph, and checks it.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { analyze, findEndlessCycle, findUnreachable } from "./graph.ts";
import type { GraphNode, Workflow, WorkflowEdge } from "./workflow.ts";

/** A node as it was added, with its neighbours still given by name. */
export interface Draft
  extends Pick<GraphNode, "name" | "kind" | "work" | "mapping" | "choose"> {
  /** The nodes that it follows. */
  after: readonly string[];
  /** A fan-out's targets, or a loop's `back` and `exit`. */
  leadsTo: readonly string[] | undefined;
}

/** The refusal of a workflow's definition. */
export function refusal(workflow: string, fault: string): CogitatorError {
  return failure("CONFIGURATION_ERROR", `Workflow "${workflow}": ${fault}.`);
}

/** Makes the graph. @throws {CogitatorError} If it is broken. */
export function assemble(
  workflow: string,
  drafts: readonly Draft[],
  entryPoint: string | undefined,
): Pick<Workflow, "nodes" | "edges" | "entryPoint" | "reach"> {
  const refuse = (fault: string): never => {
    throw refusal(workflow, fault);
  };
  const byName = new Map<string, GraphNode>();
  const nodes = drafts.map(({ name, kind, work, mapping, choose }, index) => {
    const node: GraphNode = {
      name,
      kind,
      index,
      work,
      mapping,
      choose,
      sources: [],
      targets: [],
      join: false,
      cycle: undefined,
    };
    if (byName.set(name, node).size === index) {
      refuse(`two nodes are named "${name}"`);
    }
    return node;
  });
  if (nodes.length === 0) refuse("it has no nodes");
  const edges = link(nodes, byName, drafts, refuse);

  for (const { name, kind, work, targets } of nodes) {
    if (work || targets.length) continue;
    refuse(`${kind} "${name}" leads nowhere; list it in a node's after`);
  }
  const endless = findEndlessCycle(nodes);
  if (endless) {
    refuse(
      `node "${endless.name}" comes after itself with no way out; use addLoop`,
    );
  }
  const entry = entryPoint === undefined
    ? findEntry(nodes, edges, refuse)
    : byName.get(entryPoint) ??
      refuse(`the entry point "${entryPoint}" is not a node`);
  const reach = analyze(nodes, entry);
  return { nodes: byName, edges, entryPoint: entry.name, reach };
}

function link(
  nodes: GraphNode[],
  byName: Map<string, GraphNode>,
  drafts: readonly Draft[],
  refuse: (fault: string) => never,
): WorkflowEdge[] {
  const find = (name: string, by: GraphNode): GraphNode =>
    byName.get(name) ??
      refuse(`${by.kind} "${by.name}" names "${name}", which is not a node`);
  // Both ends may declare one edge, so collect the sources and then drop repeats.
  for (const node of nodes) {
    node.sources = drafts[node.index].after.map((name) => find(name, node));
  }
  for (const node of nodes) {
    for (const name of drafts[node.index].leadsTo ?? []) {
      find(name, node).sources.push(node);
    }
  }
  const edges: WorkflowEdge[] = [];
  for (const node of nodes) {
    let kept = 0;
    for (const source of node.sources) {
      if (source.targets.at(-1) === node) continue;
      node.sources[kept++] = source;
      // Most nodes have one target, and a push would reserve room for 17.
      if (source.targets.length) source.targets.push(node);
      else source.targets = [node];
      let kind: WorkflowEdge["kind"] = source.choose ? "conditional" : "always";
      if (source.kind === "loop") {
        const [back, exit] = drafts[source.index].leadsTo!;
        if (node.name !== back && node.name !== exit) {
          refuse(
            `node "${node.name}" is after loop "${source.name}", but is neither its back nor its exit`,
          );
        }
        kind = node.name === back ? "back" : "exit";
      }
      edges.push({ from: source.name, to: node.name, kind });
    }
    node.sources.length = kept;
  }
  return edges;
}

function findEntry(
  nodes: GraphNode[],
  edges: WorkflowEdge[],
  refuse: (fault: string) => never,
): GraphNode {
  let roots = nodes.filter((node) => node.sources.length === 0);
  if (roots.length === 0) {
    const led = new Set(
      edges.filter((edge) => edge.kind !== "back").map((edge) => edge.to),
    );
    roots = nodes.filter((node) => !led.has(node.name));
  }
  if (roots.length !== 1) {
    refuse(
      (roots.length
        ? `both "${roots[0].name}" and "${roots[1].name}" could start it`
        : `every node comes after another, "${nodes[0].name}" too`) +
        "; set entryPoint, or start several nodes with addParallel",
    );
  }
  const lost = findUnreachable(nodes, roots[0]);
  if (lost) refuse(`nothing leads to node "${lost.name}"`);
  return roots[0];
}
