/**
 * Builds elements. A string is only ever a text node, never HTML.
 * @module
 */

/** What an element can hold. `false` and `undefined` add nothing. */
export type Child = Node | string | false | undefined;

type Tags = HTMLElementTagNameMap;
type Props<Tag extends keyof Tags> = Partial<
  Omit<Tags[Tag], "innerHTML" | "outerHTML" | "style">
>;

/** Makes an element of a tag with classes, such as `div.card.wide`. */
export function h<Tag extends keyof Tags>(
  selector: Tag | `${Tag}.${string}`,
  props: Props<Tag> = {},
  ...children: Child[]
): Tags[Tag] {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag as Tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(props)) {
    if (value !== undefined) Reflect.set(element, name, value);
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** Makes an SVG element. */
export function svg(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, `${value}`);
  }
  element.append(...children);
  return element;
}

/**
 * A button that submits no form. It ignores the second half of a double click,
 * whose first half may have put it under the pointer.
 */
export function button(
  label: string,
  act: () => unknown,
  className = "",
): HTMLButtonElement {
  const onclick = ({ detail }: MouseEvent): void => {
    if (detail < 2) act();
  };
  return h("button", { type: "button", className, onclick }, label);
}

/** A form that calls `submit` once its fields are valid, and leaves the page where it is. */
export function form(
  className: string,
  submit: () => unknown,
  ...children: Child[]
): HTMLFormElement {
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    submit();
  };
  return h("form", { className, onsubmit }, ...children);
}

/** How far some work is. The style sheet gives each a colour. */
export type State = "running" | "done" | "paused" | "failed" | "stopped";

/** Shows a state on a badge, in words as well as in colour. */
export function mark(badge: HTMLElement, state: State, words?: string): void {
  badge.dataset.state = state;
  badge.textContent = words ?? state;
}

/** A badge in its first state. */
export function badge(state: State, words?: string): HTMLElement {
  const element = h("span.badge");
  mark(element, state, words);
  return element;
}

/** Whether focusing a field would cover half the page with a keyboard. */
export function isTouched(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

/** Whether a key press would now be lost or misread if the focus moved. */
export function isTyping(): boolean {
  const field = document.activeElement;
  return (field instanceof HTMLTextAreaElement ||
    field instanceof HTMLInputElement) && field.value !== "";
}
