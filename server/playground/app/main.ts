/**
 * Starts the playground, and shows whatever the URL names.
 * @module
 */

import { askForCredential, client, hasCredential } from "./connection.ts";
import { button, type Child, h } from "./dom.ts";
import { Frame } from "./frame.ts";
import { currentRoute, hrefOf, markCurrent } from "./routes.ts";
import { forgetRuns } from "./run_view.ts";
import { codeOf, note, problem } from "./values.ts";
import type { View } from "./view.ts";
import { Workspace } from "./workspace.ts";

const frame = new Frame(() => view?.focus(), signIn);
let workspace: Workspace | undefined;
let view: View | undefined;

function showInstead(title: string, ...children: Child[]): void {
  view = undefined;
  frame.title.textContent = title;
  frame.status.replaceChildren();
  frame.timelines.replaceChildren();
  frame.main.replaceChildren(h("div.content.stack.instead", {}, ...children));
}

function show(): void {
  if (!workspace) return;
  const route = currentRoute() ?? workspace.home;
  if (!route) {
    const empty = "Give cogitatorApp some agents, workflows or swarms.";
    return showInstead("Nothing is served", note(empty));
  }
  history.replaceState(null, "", hrefOf(route));
  document.title = `${route.name} · CogniKit playground`;
  markCurrent(frame.lists);
  const next = workspace.viewOf(route);
  if (!next) {
    const missing = `This server has no "${route.name}" in its ${route.kind}.`;
    return showInstead("Not found", problem(missing));
  }
  if (next === view) return;
  view = next;
  frame.title.textContent = route.name;
  frame.status.replaceChildren(view.status);
  frame.timelines.replaceChildren(view.timelines);
  frame.main.replaceChildren(view.element);
  view.focus();
  view.shown();
}

/** One caller's threads and runs are not left on the page for the next. */
function signIn(): void {
  // A tab that is locked out is only renewing its token, and may have a run paused.
  const admitted = client.agents.list().then(() => true, () => false);
  askForCredential(async () => {
    if (await admitted) forgetRuns();
    frame.open("main");
    connect();
  });
}

async function connect(): Promise<void> {
  workspace = undefined;
  frame.lists.replaceChildren();
  showInstead("Playground");
  try {
    workspace = await Workspace.open(show);
  } catch (error) {
    if (codeOf(error) !== "UNAUTHORIZED") {
      const again = button("Try again", connect);
      return showInstead("Cannot connect", problem(error), again);
    }
    const ask = button("Enter credentials", signIn, "primary");
    showInstead(
      "Sign in",
      hasCredential()
        ? problem("The server refused these credentials.")
        : note("This server needs to know who you are."),
      ask,
    );
    return ask.focus();
  }
  frame.lists.replaceChildren(...workspace.lists);
  show();
}

addEventListener("hashchange", show);
addEventListener("keydown", ({ key, isComposing }) => {
  if (key !== "Escape" || isComposing) return;
  if (document.querySelector("dialog")) return;
  if (document.body.dataset.pane === "main") view?.stop();
  else frame.open("main");
});
connect();
