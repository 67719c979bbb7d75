/**
 * Runs a swarm, and shows its turns and its blackboard.
 * @module
 */

import type { JsonObject } from "../../../core/protocol/json.ts";
import { client } from "./connection.ts";
import { badge, h, mark, type State } from "./dom.ts";
import { markdown } from "./markdown.ts";
import { RunView } from "./run_view.ts";
import { count, gist, labelled, note } from "./values.ts";
import type { LegEnd } from "./view.ts";

/** An entry of `GET /swarms`. */
export type SwarmInfo = Awaited<
  ReturnType<typeof client.swarms.list>
>["swarms"][number];

interface Turn {
  element: HTMLElement;
  badge: HTMLElement;
}

/** Events that another one repeats, or that the run's own state shows. */
const REPEATED = /^(swarm|agent):/;

/** One swarm. */
export class SwarmView extends RunView {
  readonly #name: string;
  readonly #turns = h("section.stack", { ariaLabel: "Turns" });
  readonly #board = h("section.card.stack", { ariaLabel: "Blackboard" });
  /** Each agent's turns that have no answer, oldest first. */
  readonly #open = new Map<string, Turn[]>();
  readonly #sections = new Map<string, HTMLElement>();
  /** The sections that this run has written, which a slower read must not replace. */
  readonly #written = new Set<string>();
  #answered: Turn | undefined;
  #tokens = 0;

  /** Shows its form and its blackboard. */
  constructor({ name, strategy, agents }: SwarmInfo) {
    super(`swarms/${name}`);
    this.#name = name;
    const task = h("textarea", { rows: 2, required: true });
    const members = agents.map((agent) => h("code", {}, agent));
    const start = this.startForm(
      (options) => client.swarms.stream(name, { input: task.value }, options),
      h("div.choices", {}, note(`${strategy}:`), ...members),
      h("label.field", {}, h("span", {}, "Task"), task),
    );
    this.content.classList.add("wide");
    this.content.append(h(
      "div.columns.swarm",
      {},
      h("div.stack", {}, start, this.#turns, this.waits, this.outcome),
      this.#board,
    ));
    this.reset();
  }

  /** Clears the turns and the blackboard. */
  protected reset(): void {
    this.#turns.replaceChildren();
    this.#open.clear();
    this.#sections.clear();
    this.#written.clear();
    this.#tokens = 0;
    this.#board.hidden = true;
    this.#board.replaceChildren(h("h3", {}, "Blackboard"));
    this.#readBoard();
  }

  /** Shows an event among the turns, on the blackboard or on the timeline. */
  protected take(event: string, data: JsonObject): void {
    const agent = `${data.agentName}`;
    switch (event) {
      case "agent_start":
        this.#startTurn(agent);
        return this.timeline.begin(agent, agent, "step", +data.timestamp!);
      case "agent_complete":
        this.#answered = this.#endTurn(agent, "done", `${data.output}`);
        return;
      case "agent:complete": {
        const tokens = Number(Object(data.usage).totalTokens);
        if (this.#answered) {
          mark(this.#answered.badge, "done", `${count(tokens)} tokens`);
        }
        this.timeline.end(agent, { took: Number(data.duration), tokens });
        return this.timeline.total({ totalTokens: this.#tokens += tokens });
      }
      case "agent_error":
        this.#endTurn(agent, "failed", `${data.error}`);
        return this.timeline.end(agent, { state: "failed" });
      case "blackboard:write":
        this.#written.add(`${data.section}`);
        return this.#write(`${data.section}`, data.data, ` · by ${agent}`);
      case "message":
        return this.#aside(`${data.from} → ${data.to}`, data.content);
      case "swarm_completed":
        this.timeline.total(Object(data.usage));
        return this.outcome.append(h(
          "section.card.result.stack",
          { ariaLabel: "Result" },
          h("h3", {}, "Result"),
          markdown(`${data.output}`),
        ));
    }
    if (!REPEATED.test(event)) this.#aside(event, data);
  }

  /** Turns with no answer wait, or are over. */
  protected settle({ state }: LegEnd): void {
    for (const turns of this.#open.values()) {
      for (const turn of turns) mark(turn.badge, state);
    }
  }

  /** A resumed run announces a paused turn again, and it keeps its card. */
  #startTurn(agent: string): void {
    const open = this.#open.get(agent) ?? [];
    const paused = open.find(({ badge }) => badge.dataset.state === "paused");
    if (paused) return mark(paused.badge, "running");
    const state = badge("running");
    const header = h("header", {}, h("h3", {}, agent), state);
    const element = h("article.card.stack", {}, header);
    this.#open.set(agent, [...open, { element, badge: state }]);
    this.#turns.append(element);
  }

  #endTurn(agent: string, state: State, text: string): Turn | undefined {
    const turn = this.#open.get(agent)?.shift();
    if (!turn) return undefined;
    mark(turn.badge, state);
    turn.element.append(markdown(text));
    return turn;
  }

  #aside(title: string, value: unknown): void {
    this.#turns.append(h(
      "details.aside",
      {},
      h("summary", {}, title, gist(value)),
      labelled(title, value),
    ));
  }

  #write(section: string, value: unknown, author = ""): void {
    const block = labelled(section + author, value);
    block.hidden = value === undefined;
    const before = this.#sections.get(section);
    if (before) before.replaceWith(block);
    else this.#board.append(block);
    this.#sections.set(section, block);
    this.#board.hidden = false;
  }

  /** Events tell only of writes, so the starting values are asked for. */
  async #readBoard(): Promise<void> {
    const { timeline } = this;
    // It is refused for a swarm that has none, which then shows none.
    const board = await client.swarms.blackboard(this.#name).catch(() => {});
    if (timeline !== this.timeline) return;
    for (const [section, value] of Object.entries(board?.sections ?? {})) {
      if (!this.#written.has(section)) this.#write(section, value);
    }
  }
}
