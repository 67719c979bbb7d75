/**
 * What the page shows is in its URL's fragment, so it outlasts a reload.
 * @module
 */

/** Something that the server exposes, and for an agent one of its threads. */
export interface Route {
  /** `agents`, `workflows` or `swarms`. */
  kind: string;
  /** The name that it is served under. */
  name: string;
  /** Absent for a new conversation. */
  threadId?: string;
}

/** The fragment of a route. */
export function hrefOf({ kind, name, threadId }: Route): string {
  const parts = threadId === undefined ? [kind, name] : [kind, name, threadId];
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/** The route in the page's URL, if it has one. */
export function currentRoute(): Route | undefined {
  try {
    const [, kind, name, threadId] = location.hash.split("/")
      .map(decodeURIComponent);
    return name ? { kind, name, threadId: threadId || undefined } : undefined;
  } catch {
    return undefined;
  }
}

/** Marks the links under `root` that lead to what is shown. */
export function markCurrent(root: Element): void {
  for (const link of root.querySelectorAll("a")) {
    link.ariaCurrent = link.hash === location.hash ? "page" : null;
  }
}
