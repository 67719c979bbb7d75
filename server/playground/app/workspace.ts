/**
 * What one caller can use on the server, and a view of each.
 * @module
 */

import { type AgentInfo, ChatView } from "./chat_view.ts";
import { client } from "./connection.ts";
import { h } from "./dom.ts";
import { currentRoute, hrefOf, type Route } from "./routes.ts";
import { type SwarmInfo, SwarmView } from "./swarm_view.ts";
import { ThreadList } from "./thread_list.ts";
import type { View } from "./view.ts";
import { type WorkflowInfo, WorkflowView } from "./workflow_view.ts";

/** Idle views beyond this many are dropped, and drawn afresh if they are wanted again. */
const MAX_VIEWS = 20;

const HEADINGS = { agents: "Agents", workflows: "Workflows", swarms: "Swarms" };

interface Catalog {
  agents: AgentInfo[];
  workflows: WorkflowInfo[];
  swarms: SwarmInfo[];
}

/** It is thrown away when the credentials change. */
export class Workspace {
  /** The side bar's content. */
  readonly lists: HTMLElement[] = [];
  /** What is shown when the URL names nothing. */
  readonly home: Route | undefined;

  readonly #catalog: Catalog;
  readonly #threads: ThreadList;
  readonly #moved: () => void;
  /** By route, the most recently shown last. */
  readonly #views = new Map<string, View>();

  /** Asks the server what it has. `moved` is called when the URL has been changed. */
  static async open(moved: () => void): Promise<Workspace> {
    const lists = await Promise.all([
      client.agents.list(),
      client.workflows.list(),
      client.swarms.list(),
    ]);
    return new Workspace(Object.assign(...lists), moved);
  }

  private constructor(catalog: Catalog, moved: () => void) {
    this.#catalog = catalog;
    this.#moved = moved;
    for (const kind of ["agents", "workflows", "swarms"] as const) {
      const routes = catalog[kind].map(({ name }) => ({ kind, name }));
      if (routes.length === 0) continue;
      this.home ??= routes[0];
      const rows = routes.map((route) => {
        const name = h("span.name", {}, route.name);
        const fresh = kind === "agents" && h("small", {}, "New thread");
        return h("li", {}, h("a", { href: hrefOf(route) }, name, fresh));
      });
      this.lists.push(h("h2", {}, HEADINGS[kind]), h("ul", {}, ...rows));
    }
    const agents = catalog.agents.map(({ name }) => name);
    this.#threads = new ThreadList(agents, (id) => this.#forget(id));
    if (agents.length === 0) return;
    this.lists.push(h("h2", {}, "Threads"), this.#threads.element);
    this.#threads.refresh();
  }

  /** The view of a route, unless the server has no such thing. */
  viewOf(route: Route): View | undefined {
    const key = hrefOf(route);
    const view = this.#views.get(key) ?? this.#make(route);
    if (!view) return undefined;
    this.#views.delete(key);
    for (const [old, { busy }] of this.#views) {
      if (this.#views.size >= MAX_VIEWS && !busy) this.#views.delete(old);
    }
    this.#views.set(key, view);
    return view;
  }

  #make({ kind, name, threadId }: Route): View | undefined {
    const { agents, workflows, swarms } = this.#catalog;
    const named = (it: { name: string }): boolean => it.name === name;
    const workflow = kind === "workflows" && workflows.find(named);
    if (workflow) return new WorkflowView(workflow);
    const swarm = kind === "swarms" && swarms.find(named);
    if (swarm) return new SwarmView(swarm);
    const agent = kind === "agents" && agents.find(named);
    if (!agent) return undefined;
    return new ChatView(agent, threadId, {
      changed: () => this.#threads.refresh(),
      began: (view, threadId, title) => {
        const href = hrefOf({ kind, name, threadId });
        this.#views.delete(hrefOf({ kind, name }));
        this.#views.set(href, view);
        this.#threads.began(threadId, name, title);
        if (!view.element.isConnected) return;
        history.replaceState(null, "", href);
        this.#moved();
      },
    });
  }

  #forget(threadId: string): void {
    for (const { name } of this.#catalog.agents) {
      this.#views.delete(hrefOf({ kind: "agents", name, threadId }));
    }
    const route = currentRoute();
    if (route?.threadId !== threadId) return;
    history.replaceState(null, "", hrefOf({ ...route, threadId: undefined }));
    this.#moved();
  }
}
