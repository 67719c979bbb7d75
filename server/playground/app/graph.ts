/**
 * A workflow's graph, whose nodes light up as they run.
 * @module
 */

import { Graph as Layout, layout } from "@dagrejs/dagre";
import type { WorkflowEdge } from "../../../core/workflows/workflow.ts";
import { h, type State, svg } from "./dom.ts";
import { note } from "./values.ts";

const HEIGHT = 44;
const MIN_WIDTH = 104;
/** Of the label's monospaced font, which spares measuring it. */
const CHARACTER_WIDTH = 7.9;
const MAX_LABEL = 26;
/** A graph shrinks this far to fit, and then scrolls. */
const MIN_SCALE = 0.7;
/** The layout is recursive, and its time grows faster than the graph. */
const MAX_LAID_OUT = 300;

interface Point {
  x: number;
  y: number;
}

/** A node's centre and width. */
type Box = Point & { width: number };

/** Where things go, in the order of the nodes and of the edges. */
interface Plan {
  width: number;
  height: number;
  boxes: Box[];
  routes: Point[][];
}

interface Drawn {
  element: SVGElement;
  caption: SVGElement;
  /** The edges into it, by the node that each leaves. */
  edges: Map<string, SVGElement>;
}

/** A curve from the first point to the last, pulled towards those between. */
function curve([first, ...rest]: Point[]): string {
  const last = rest.pop()!;
  const bends = rest.map(({ x, y }, at) => {
    const next = rest[at + 1];
    const to = next ? { x: (x + next.x) / 2, y: (y + next.y) / 2 } : last;
    return `Q${x} ${y} ${to.x} ${to.y}`;
  });
  return `M${first.x} ${first.y}${bends.join("") || `L${last.x} ${last.y}`}`;
}

function labelOf(name: string): string {
  return name.length > MAX_LABEL ? `${name.slice(0, MAX_LABEL - 1)}…` : name;
}

function widthOf(name: string): number {
  return Math.max(MIN_WIDTH, labelOf(name).length * CHARACTER_WIDTH + 28);
}

function layered(names: string[], edges: readonly WorkflowEdge[]): Plan {
  // The layout keeps nodes in plain objects, where a name like "constructor" is taken.
  const id = (name: string): string => `n${names.indexOf(name)}`;
  const graph = new Layout();
  graph.setGraph({ ranksep: 30, nodesep: 24, marginx: 12, marginy: 6 });
  for (const name of names) {
    graph.setNode(id(name), { width: widthOf(name), height: HEIGHT });
  }
  for (const { from, to } of edges) graph.setEdge(id(from), id(to), {});
  layout(graph);
  const { width, height } = graph.graph();
  return {
    width,
    height,
    boxes: names.map((name) => graph.node(id(name))),
    routes: edges.map(({ from, to }) => graph.edge(id(from), id(to)).points),
  };
}

function grid(names: string[]): Plan {
  const [columns, gap] = [3, 8];
  const width = names.reduce((most, name) => Math.max(most, widthOf(name)), 0);
  return {
    width: columns * (width + gap),
    height: Math.ceil(names.length / columns) * (HEIGHT + gap),
    boxes: names.map((_, at) => ({
      x: (at % columns + 0.5) * (width + gap),
      y: (Math.floor(at / columns) + 0.5) * (HEIGHT + gap),
      width,
    })),
    routes: [],
  };
}

/** It is laid out once. A run changes only attributes. */
export class Graph {
  /** Holds the drawing. */
  readonly element: HTMLElement;
  readonly #nodes = new Map<string, Drawn>();

  /** Draws the nodes from top to bottom. */
  constructor(names: string[], edges: readonly WorkflowEdge[]) {
    const large = names.length > MAX_LAID_OUT;
    const plan = large ? grid(names) : layered(names, edges);
    const { width, height } = plan;
    const arrow = svg("marker", {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 8,
      refY: 4,
      markerWidth: 5,
      markerHeight: 5,
      orient: "auto",
    }, svg("path", { d: "M0 0L8 4L0 8z" }));
    const viewBox = `0 0 ${width} ${height}`;
    const drawing = svg("svg", { viewBox, width, role: "list" }, arrow);
    drawing.style.minWidth = `${width * MIN_SCALE}px`;
    for (const [at, name] of names.entries()) {
      drawing.append(this.#drawNode(name, plan.boxes[at]));
    }
    for (const [at, points] of plan.routes.entries()) {
      const { from, to, kind } = edges[at];
      const d = curve(points);
      const path = svg("path", { d, class: `edge ${kind}` });
      this.#nodes.get(to)!.edges.set(from, path);
      drawing.prepend(path);
    }
    const region = { role: "group", ariaLabel: "Graph", tabIndex: 0 };
    this.element = h(
      "div.card.graph",
      region,
      large && note("Too large to show its edges."),
      drawing,
    );
    this.reset();
  }

  /** Shows a node's state, with `words` under its name. */
  set(name: string, state: State | "idle", words: string = state): void {
    const node = this.#nodes.get(name);
    if (!node) return;
    node.element.dataset.state = state;
    node.element.ariaLabel = `${name}: ${state}`;
    node.caption.textContent = words;
    if (state !== "running") return;
    for (const [from, edge] of node.edges) {
      const done = this.#nodes.get(from)!.element.dataset.state === "done";
      if (done) edge.classList.add("taken");
    }
  }

  /** Leaves the nodes that were running in this state. */
  settle(state: State): void {
    for (const [name, { element }] of this.#nodes) {
      if (element.dataset.state === "running") this.set(name, state);
    }
  }

  /** Shows the graph as it is before a run. */
  reset(): void {
    for (const [name, { edges }] of this.#nodes) {
      this.set(name, "idle");
      for (const edge of edges.values()) edge.classList.remove("taken");
    }
  }

  #drawNode(name: string, box: Box): SVGElement {
    const { x, y, width } = box;
    const caption = svg("text", { x, y: y + 13, class: "caption" });
    const corner = { x: x - width / 2, y: y - HEIGHT / 2 };
    const element = svg(
      "g",
      { class: "node", role: "listitem" },
      svg("title", {}, name),
      svg("rect", { ...corner, width, height: HEIGHT, rx: 9 }),
      svg("text", { x, y: y - 2 }, labelOf(name)),
      caption,
    );
    this.#nodes.set(name, { element, caption, edges: new Map() });
    return element;
  }
}
