/**
 * The caller's threads. The server lists none for anonymous callers, who share
 * one identity, so theirs are the ones that this browser started.
 * @module
 */

import type { ThreadSummary } from "../../../core/runtime/thread_view.ts";
import { client } from "./connection.ts";
import { badge, button, h } from "./dom.ts";
import { hrefOf, markCurrent } from "./routes.ts";
import { load, save } from "./storage.ts";
import { codeOf, note, problem } from "./values.ts";

const PAGE = 30;
const MAX_OWN = 100;

type Entry = Pick<ThreadSummary, "id" | "title" | "agent"> & {
  status?: ThreadSummary["status"];
};

const own = (): Entry[] => load<Entry[]>("localStorage", "threads") ?? [];

/** The list in the side bar. */
export class ThreadList {
  /** Holds the list. */
  readonly element: HTMLElement = h("div.threads");
  readonly #agents: string[];
  readonly #deleted: (threadId: string) => void;
  #anonymous = false;
  #pages = 1;
  #turn = 0;
  #drawn = "";

  /** Lists the threads of these agents, and calls `deleted` after erasing one. */
  constructor(agents: string[], deleted: (threadId: string) => void) {
    this.#agents = agents;
    this.#deleted = deleted;
  }

  /** A conversation has begun on this page. */
  async began(id: string, agent: string, title: string): Promise<void> {
    await this.refresh();
    if (!this.#anonymous) return;
    const entry = { id, agent, title: title.slice(0, 80) };
    save("localStorage", "threads", [entry, ...own()].slice(0, MAX_OWN));
    await this.refresh();
  }

  /** Asks for the list again. */
  async refresh(): Promise<void> {
    if (this.#anonymous) return this.#draw(own());
    const turn = ++this.#turn;
    const threads: Entry[] = [];
    let cursor: string | undefined;
    try {
      for (let left = this.#pages; left > 0; left--) {
        const page = await client.threads.list({ limit: PAGE, cursor });
        threads.push(...page.threads);
        if (!(cursor = page.nextCursor)) break;
      }
      if (turn === this.#turn) this.#draw(threads, cursor !== undefined);
    } catch (error) {
      // A caller whose token has run out is refused everything, and is not anonymous.
      this.#anonymous = codeOf(error) === "UNAUTHORIZED" &&
        await client.agents.list().then(() => true, () => false);
      if (this.#anonymous) return this.#draw(own());
      this.#drawn = "";
      this.element.replaceChildren(note(Object(error).message));
    }
  }

  #draw(threads: Entry[], more = false): void {
    const shown = threads.filter(({ agent }) =>
      this.#agents.includes(agent ?? this.#agents[0])
    );
    const drawn = JSON.stringify([more, shown]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const controls = (): HTMLElement[] => [
      ...this.element.querySelectorAll<HTMLElement>("a, button"),
    ];
    const focused = controls().indexOf(document.activeElement as HTMLElement);
    this.element.replaceChildren(
      shown.length
        ? h("ul", {}, ...shown.map((thread) => this.#row(thread)))
        : note("None yet."),
    );
    if (more) {
      const older = (): unknown => (this.#pages++, this.refresh());
      this.element.append(button("Show older threads", older, "quiet"));
    }
    markCurrent(this.element);
    if (focused >= 0) (controls()[focused] ?? controls().at(-1))?.focus();
  }

  #row(thread: Entry): HTMLElement {
    const { id: threadId, agent: name = this.#agents[0], status } = thread;
    const title = thread.title || threadId;
    const erase = button("×", () => this.#erase(threadId, title), "quiet");
    erase.ariaLabel = erase.title = `Delete thread: ${title}`;
    return h(
      "li",
      {},
      h(
        "a",
        { href: hrefOf({ kind: "agents", name, threadId }), title: name },
        h("span.name", {}, title),
        status && status !== "idle" && badge(status),
      ),
      erase,
    );
  }

  async #erase(threadId: string, title: string): Promise<void> {
    if (!confirm(`Delete the thread "${title}"? This cannot be undone.`)) {
      return;
    }
    try {
      await client.threads.delete(threadId);
    } catch (error) {
      this.#drawn = "";
      return this.element.append(problem(error));
    }
    save("localStorage", "threads", own().filter(({ id }) => id !== threadId));
    this.#deleted(threadId);
    await this.refresh();
  }
}
