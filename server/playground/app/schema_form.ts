/**
 * Form fields from a JSON Schema. The browser checks what it can, and the
 * server has the last word.
 * @module
 */

import { isObject, type JsonObject } from "../../../core/protocol/json.ts";
import { parseJson } from "../../../core/providers/wire.ts";
import { type Child, h } from "./dom.ts";
import { toJson } from "./values.ts";

/** Controls, and the value that they hold. */
export interface Field {
  /** Goes in a form. */
  element: HTMLElement;
  /** `undefined` if it was left empty. */
  read(): unknown;
}

/** What is asked for. */
interface Ask {
  schema: JsonObject;
  label: string;
  required: boolean;
}

type Choice = [label: string, value: unknown];

/** More choices than this go in a drop-down list. */
const MAX_RADIOS = 6;
const INPUT_TYPES = new Map([["date", "date"], ["email", "email"], [
  "uri",
  "url",
]]);

let groups = 0;

/** Makes the fields for a value. What has no control of its own is typed as JSON. */
export function fieldFor(of: unknown, name: string, required: boolean): Field {
  const schema = isObject(of) ? of : {};
  const ask = { schema, label: `${schema.title ?? name}`, required };
  const choices = choicesOf(schema);
  if (choices) {
    return choices.length > MAX_RADIOS
      ? dropDown(ask, choices)
      : ticks(ask, choices, "radio");
  }
  const items = schema.type === "array" && choicesOf(Object(schema.items));
  if (items) return ticks(ask, items, "checkbox");
  if (isObject(schema.properties)) return group(ask, schema.properties);
  if (schema.type === "string") return text(ask);
  if (schema.type === "number" || schema.type === "integer") return number(ask);
  const free = Object.keys(schema).every((key) =>
    /^(\$schema|title|description)$/.test(key)
  );
  return free ? anything(ask) : jsonField(ask);
}

function choicesOf(schema: JsonObject): Choice[] | undefined {
  if (schema.type === "boolean") return [["Yes", true], ["No", false]];
  const options = Array.isArray(schema.enum)
    ? schema.enum.map((value) => ({ const: value }))
    : schema.oneOf ?? schema.anyOf ?? [schema];
  if (!Array.isArray(options)) return undefined;
  if (!options.every((one) => isObject(one) && "const" in one)) return;
  return options.map(({ title, const: value }) => [
    title ?? (typeof value === "string" ? value : JSON.stringify(value)),
    value,
  ]);
}

function caption({ label, required }: Ask): Child[] {
  return [label, !required && h("small", {}, " optional")];
}

function hint({ schema: { description } }: Ask): Child {
  return typeof description === "string" && h("small", {}, description);
}

function around(ask: Ask, control: HTMLElement): HTMLElement {
  const title = h("span", {}, ...caption(ask));
  return h("label.field", {}, title, control, hint(ask));
}

function fieldset(ask: Ask, ...children: Child[]): HTMLElement {
  const legend = h("legend", {}, ...caption(ask));
  return h("fieldset.field", {}, legend, hint(ask), ...children);
}

function ticks(ask: Ask, choices: Choice[], type: "radio" | "checkbox"): Field {
  const name = `choice-${groups++}`;
  const preset = [ask.schema.default].flat();
  const inputs = choices.map(([, value]) =>
    h("input", {
      type,
      name,
      required: ask.required && type === "radio",
      checked: preset.includes(value),
    })
  );
  const labels = choices.map(([label], at) =>
    h("label.choice", {}, inputs[at], label)
  );
  return {
    element: fieldset(ask, h("div.choices", {}, ...labels)),
    read() {
      const values = choices.filter((_, at) => inputs[at].checked)
        .map(([, value]) => value);
      if (type === "radio") return values[0];
      return values.length || ask.required ? values : undefined;
    },
  };
}

function dropDown(ask: Ask, choices: Choice[]): Field {
  const select = h(
    "select",
    { required: ask.required },
    h("option", { value: "" }, "Choose…"),
    ...choices.map(([label, value], at) =>
      h("option", {
        value: `${at}`,
        selected: value === ask.schema.default,
      }, label)
    ),
  );
  return {
    element: around(ask, select),
    read: () => choices[select.selectedIndex - 1]?.[1],
  };
}

function group(ask: Ask, properties: JsonObject): Field {
  const needed = [ask.schema.required].flat();
  const fields = Object.entries(properties).map(([key, schema]) =>
    [key, fieldFor(schema, key, ask.required && needed.includes(key))] as const
  );
  const elements = fields.map(([, { element }]) => element);
  return {
    element: fieldset(ask, h("div.group", {}, ...elements)),
    read() {
      const entries = fields.map(([key, field]) => [key, field.read()])
        .filter(([, value]) => value !== undefined);
      if (entries.length || ask.required) return Object.fromEntries(entries);
    },
  };
}

function text(ask: Ask): Field {
  const { format, default: preset = "", minLength } = ask.schema;
  const type = INPUT_TYPES.get(`${format}`);
  // An empty string is an answer, unless the schema rules it out.
  const props = {
    value: `${preset}`,
    required: ask.required && (Number(minLength) > 0 || format !== undefined),
  };
  const input = type
    ? h("input", { ...props, type })
    : h("textarea", { ...props, rows: 1 });
  return {
    element: around(ask, input),
    read: () => input.value || (ask.required ? "" : undefined),
  };
}

function number(ask: Ask): Field {
  const { type, minimum, maximum, default: preset } = ask.schema;
  const whole = type === "integer";
  const input = h("input", {
    type: "number",
    required: ask.required,
    step: whole ? "1" : "any",
    // Steps are counted from `min`.
    min: typeof minimum === "number"
      ? `${whole ? Math.ceil(minimum) : minimum}`
      : undefined,
    max: maximum?.toString(),
    value: preset?.toString(),
  });
  return {
    element: around(ask, input),
    read: () => input.value === "" ? undefined : input.valueAsNumber,
  };
}

function anything(ask: Ask): Field {
  const input = h("textarea", {
    rows: 1,
    required: ask.required,
    placeholder: "Text, or a JSON object or list",
  });
  return {
    element: around(ask, input),
    read() {
      const parsed = parseJson(input.value);
      return parsed instanceof Object ? parsed : input.value || undefined;
    },
  };
}

/** A value typed as JSON, which starts as the schema's `default`. */
export function jsonField(ask: Ask): Field {
  const { default: preset, ...schema } = ask.schema;
  const input = h("textarea.json", {
    required: ask.required,
    spellcheck: false,
    placeholder: `JSON that fits ${JSON.stringify(schema)}`,
    value: preset === undefined ? "" : toJson(preset),
    oninput() {
      try {
        read();
        input.setCustomValidity("");
      } catch (error) {
        input.setCustomValidity(`This is not JSON: ${Object(error).message}`);
      }
    },
  });
  const read = (): unknown =>
    input.value === "" ? undefined : JSON.parse(input.value.trim());
  return { element: around(ask, input), read };
}
