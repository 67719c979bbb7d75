/**
 * What the page remembers. A browser may refuse storage, or have none left.
 * @module
 */

/** The path that the API is mounted under, from the page's own. */
export const BASE_PATH: string = location.pathname.replace(/\/[^/]+\/?$/, "");

const PREFIX = `cognikit:${BASE_PATH}:`;

/** A tab's storage ends with the tab. */
type Area = "sessionStorage" | "localStorage";

/** Reads what {@link save} wrote. */
export function load<T>(area: Area, key: string): T | undefined {
  try {
    return JSON.parse(globalThis[area].getItem(PREFIX + key)!) ?? undefined;
  } catch {
    return undefined;
  }
}

/** @returns Whether the browser kept it. */
export function save(area: Area, key: string, value: unknown): boolean {
  try {
    globalThis[area].setItem(PREFIX + key, JSON.stringify(value ?? null));
    return true;
  } catch {
    return false;
  }
}
