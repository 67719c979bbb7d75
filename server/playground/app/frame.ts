/**
 * The page around a view: its bar, its side panes and its theme.
 * @module
 */

import { button, h } from "./dom.ts";
import { load, save } from "./storage.ts";

/** Which pane a narrow screen shows. A wide one shows them all. */
type Pane = "main" | "menu" | "timeline";

function themeButton(): HTMLElement {
  const root = document.documentElement;
  const use = (theme: string): void => {
    root.dataset.theme = theme;
    toggle.textContent = theme === "dark" ? "Light theme" : "Dark theme";
  };
  const toggle = button("", () => {
    use(root.dataset.theme === "dark" ? "light" : "dark");
    save("localStorage", "theme", root.dataset.theme);
  }, "quiet");
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () =>
    use(load("localStorage", "theme") ?? (system.matches ? "dark" : "light"));
  system.dispatchEvent(new Event("change"));
  return toggle;
}

/** The parts of the page that a view or a list is put in. */
export class Frame {
  /** The side bar's lists. */
  readonly lists: HTMLElement = h("nav", { ariaLabel: "Menu" });
  /** The view. */
  readonly main: HTMLElement = h("main");
  /** The name of what is shown. */
  readonly title: HTMLElement = h("h1");
  /** The state of its run. */
  readonly status: HTMLElement = h("span.status");
  /** Its timelines. */
  readonly timelines: HTMLElement = h("div");

  readonly #toggles = {
    menu: button("Menu", () => this.#toggle("menu"), "quiet to-menu"),
    timeline: button(
      "Timeline",
      () => this.#toggle("timeline"),
      "quiet to-timeline",
    ),
  };

  /** Fills the page. The two functions answer its buttons. */
  constructor(skip: () => void, signIn: () => void) {
    const { menu, timeline } = this.#toggles;
    document.body.append(
      button("Skip to the input", () => (this.open("main"), skip()), "skip"),
      h("header.bar", {}, menu, this.title, this.status, timeline),
      h(
        "div.menu",
        {},
        h("p.brand", {}, "CogniKit ", h("small", {}, "playground")),
        this.lists,
        h("footer", {}, button("Credentials", signIn, "quiet"), themeButton()),
      ),
      this.main,
      h(
        "aside",
        { ariaLabel: "Timeline", tabIndex: 0 },
        h("h2", {}, "Timeline"),
        this.timelines,
      ),
    );
    this.lists.onclick = ({ target }) => {
      if ((target as Element).closest("a")) this.open("main");
    };
    this.open("main");
  }

  /** Shows a pane in place of the view, on a screen too narrow for both. */
  open(pane: Pane): void {
    document.body.dataset.pane = pane;
    for (const [name, toggle] of Object.entries(this.#toggles)) {
      toggle.ariaExpanded = `${name === pane}`;
    }
  }

  #toggle(pane: Pane): void {
    this.open(document.body.dataset.pane === pane ? "main" : pane);
  }
}
