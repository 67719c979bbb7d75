/**
 * Draws a workflow.
 * @module
 */

import type { AnyWorkflow, GraphNode, WorkflowEdge } from "./workflow.ts";

const SHAPES: Record<GraphNode["kind"], [open: string, close: string]> = {
  node: ["[", "]"],
  map: ["[[", "]]"],
  conditional: ["{", "}"],
  loop: ["{{", "}}"],
  parallel: ["[/", "\\]"],
};

const ARROWS: Record<WorkflowEdge["kind"], string> = {
  always: "-->",
  conditional: "-.->",
  back: "-.->|again|",
  exit: "-.->|done|",
};

/** The workflow's declared edges as a Mermaid flowchart. Names are drawn as plain text. */
export function toMermaid({ nodes, edges, entryPoint }: AnyWorkflow): string {
  const id = (name: string): string => `n${nodes.get(name)!.index}`;
  const lines = Array.from(nodes.values(), ({ name, kind }) => {
    const label = name.replace(
      /[^\p{L}\p{N} .-]/gu,
      (character) => `#${character.codePointAt(0)};`,
    );
    return `${id(name)}${SHAPES[kind][0]}"${label}"${SHAPES[kind][1]}`;
  });
  return [
    "flowchart TD",
    ...lines,
    `start((start)) --> ${id(entryPoint)}`,
    ...edges.map(({ from, to, kind }) =>
      `${id(from)} ${ARROWS[kind]} ${id(to)}`
    ),
  ].join("\n  ");
}
