/**
 * Runs a workflow, and shows it on its graph.
 * @module
 */

import type { JsonObject } from "../../../core/protocol/json.ts";
import { client } from "./connection.ts";
import { badge, button, h } from "./dom.ts";
import { Graph } from "./graph.ts";
import { RunView } from "./run_view.ts";
import { fieldFor } from "./schema_form.ts";
import {
  duration,
  gist,
  labelled,
  note,
  problem,
  valueBlock,
} from "./values.ts";
import type { LegEnd } from "./view.ts";

/** An entry of `GET /workflows`. */
export type WorkflowInfo = Awaited<
  ReturnType<typeof client.workflows.list>
>["workflows"][number];

/** What a workflow with no `.input(schema)` accepts. */
const UNDECLARED = { properties: { input: {} } };

/** One workflow. */
export class WorkflowView extends RunView {
  readonly #name: string;
  readonly #graph: Graph;
  readonly #outputs = h("div.stack");

  /** Shows its form and its graph. */
  constructor({ name, description, nodes, edges, input }: WorkflowInfo) {
    super(`workflows/${name}`);
    this.#name = name;
    this.#graph = new Graph(nodes, edges);
    const fields = fieldFor(input ?? UNDECLARED, "Input", true);
    const checkpoint = h("input", { type: "checkbox" });
    const start = this.startForm(
      (options) =>
        client.workflows.stream(name, {
          input: fields.read() as JsonObject,
          options: { checkpoint: checkpoint.checked || undefined },
        }, options),
      description && note(description),
      fields.element,
      h("label.choice", {}, checkpoint, "Store each step"),
    );
    this.content.classList.add("wide");
    this.content.append(h(
      "div.columns",
      {},
      h("div.stack", {}, start, this.waits, this.outcome),
      h("div.stack", {}, this.#graph.element, this.#outputs),
    ));
  }

  /** Clears the graph and the outputs. */
  protected reset(): void {
    this.#graph.reset();
    this.#outputs.replaceChildren();
  }

  /** Shows an event on the graph and the timeline. */
  protected take(event: string, data: JsonObject): void {
    const node = `${data.nodeName}`;
    switch (event) {
      case "node_started":
        this.#graph.set(node, "running");
        return this.timeline.begin(node, node, "step", Number(data.timestamp));
      case "node_progress":
        return this.#graph.set(
          node,
          "running",
          `${Math.round(Number(data.progress))}%`,
        );
      case "node_completed": {
        const took = Number(data.duration);
        this.#graph.set(node, "done", `done · ${duration(took)}`);
        if (data.output !== undefined) this.#addOutput(node, data.output);
        return this.timeline.end(node, { took });
      }
      case "node_error":
        this.#graph.set(node, "failed");
        this.#addOutput(node, data.error, true);
        return this.timeline.end(node, { state: "failed" });
      case "workflow_completed":
        return this.outcome.append(h(
          "section.card",
          { ariaLabel: "Final state" },
          labelled("Final state", data.state),
        ));
    }
  }

  /** A run that ended early can go on from its checkpoint. */
  protected settle({ state }: LegEnd): void {
    this.#graph.settle(state);
    const { checkpointId } = this;
    if (!checkpointId || state === "done" || state === "paused") return;
    const again = button("Resume from the checkpoint", async () => {
      if (this.busy) return;
      this.outcome.replaceChildren();
      const resumed = this.resume((options) =>
        client.workflows.streamResume(this.#name, { checkpointId }, options)
      );
      this.focus();
      const refusal = await resumed;
      if (refusal) this.outcome.replaceChildren(problem(refusal), again);
    });
    this.outcome.append(again);
  }

  #addOutput(node: string, value: unknown, failed = false): void {
    const state = badge(failed ? "failed" : "done");
    this.#outputs.append(h(
      "details.card.tool",
      {},
      h("summary", {}, h("code", {}, node), gist(value), state),
      h("div", {}, valueBlock(value)),
    ));
  }
}
