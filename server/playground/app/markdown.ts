/**
 * Markdown as elements, whole or as it streams in. HTML in it stays text.
 * @module
 */

import MarkdownIt from "markdown-it";
import { h } from "./dom.ts";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
/** Emphasis can nest without end, and a browser crashes on a tree that deep. */
const MAX_DEPTH = 40;

const parser = new MarkdownIt({ html: false, breaks: true });
// Any other link is left as it was written.
parser.validateLink = (url: string): boolean => SAFE_LINK.test(url);

type Token = ReturnType<typeof parser.parse>[number];

function link(href: unknown): HTMLElement {
  if (!SAFE_LINK.test(`${href}`)) return h("span");
  return h("a", { href: `${href}`, target: "_blank", rel: "noreferrer" });
}

function opened(token: Token): HTMLElement {
  if (token.tag === "a") return link(token.attrGet("href"));
  // The parser names the tag; the text never does.
  const element = document.createElement(token.tag);
  const start = token.attrGet("start");
  if (start) element.setAttribute("start", `${start}`);
  return element;
}

function leaf(token: Token): Node | string {
  switch (token.type) {
    case "inline":
      return build(token.children ?? []);
    case "fence":
    case "code_block":
      return h("pre", { tabIndex: 0 }, token.content);
    case "code_inline":
      return h("code", {}, token.content);
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "hr":
      return h("hr");
    case "image": {
      // Loading it would hand its URL, and whatever a model put in that, to a stranger.
      const anchor = link(token.attrGet("src"));
      anchor.append(`Image: ${token.content || "untitled"}`);
      return anchor;
    }
    default:
      return token.content;
  }
}

function build(tokens: Token[]): DocumentFragment {
  const root = new DocumentFragment();
  const open: ParentNode[] = [root];
  for (const token of tokens) {
    if (token.hidden) continue;
    const parent = open.at(-1)!;
    if (token.nesting === 0) parent.append(leaf(token));
    else if (token.nesting < 0) open.pop();
    else if (open.length > MAX_DEPTH) open.push(parent);
    else open.push(parent.appendChild(opened(token)));
  }
  return root;
}

/** A whole text. */
export function markdown(text: string): HTMLElement {
  return h("div.prose", {}, build(parser.parse(text, {})));
}

/** Open blocks longer than this are parsed again only when they have grown by a quarter. */
const LONG = 4_000;

/**
 * A text that grows. It is drawn once a frame at most, and only its last blocks
 * are drawn again, so the work grows with its length and not with the square.
 */
export class StreamedMarkdown {
  /** Holds the text. */
  readonly element: HTMLElement = h("div.prose");
  #text = "";
  /** Where the blocks that may yet change begin. */
  #settled = 0;
  #parsed = 0;
  #drawn = 0;
  #open: ChildNode[] = [];
  #frame = 0;

  /** Adds to the text. */
  append(delta: string): void {
    this.#text += delta;
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  /** Draws all of it, since a link may be defined long after its use. */
  end(): void {
    cancelAnimationFrame(this.#frame);
    this.#parse();
    const whole = markdown(this.#text);
    // Left alone, the elements keep the reader's selection.
    if (whole.isEqualNode(this.element)) return;
    this.element.replaceChildren(build(parser.parse(this.#text, {})));
  }

  #draw(): void {
    this.#frame = 0;
    const { length } = this.#text;
    const known = this.#parsed - this.#settled;
    if (known > LONG && length - this.#parsed < known / 4) {
      let last = this.element;
      while (last.lastChild instanceof HTMLElement) {
        if (/^(BR|HR)$/.test(last.lastChild.tagName)) break;
        last = last.lastChild;
      }
      const raw = new Text(this.#text.slice(this.#drawn));
      this.#open.push(last.appendChild(raw));
    } else this.#parse();
    this.#drawn = length;
  }

  #parse(): void {
    const tail = this.#text.slice(this.#settled);
    const tokens = parser.parse(tail, {});
    // Half a line may look like a new block and turn out to go on with the one before.
    const first = tokens.filter(({ level, map }) => level === 0 && map).at(-2);
    const split = first ? tokens.indexOf(first) : 0;
    if (split > 0) {
      const lines = tail.split(/(?<=\n|\r(?!\n))/, first!.map![0]);
      this.#settled += lines.join("").length;
    }
    this.#parsed = this.#text.length;
    for (const node of this.#open) node.remove();
    const open = build(tokens.slice(split));
    this.#open = [...open.childNodes];
    this.element.append(build(tokens.slice(0, split)), open);
  }
}
