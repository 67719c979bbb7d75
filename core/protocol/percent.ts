/**
 * Percent-escapes, as in a URL's path or a JSON pointer.
 * @module
 */

/** Decodes escapes. Text whose escapes are not UTF-8 is given back as it stands. */
export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
