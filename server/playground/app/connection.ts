/**
 * The page's client, and the header that it signs in with.
 * @module
 */

import { createClient } from "../../../core/http/client.ts";
import type { Client } from "../../../core/http/client_types.ts";
import { button, form, h } from "./dom.ts";
import { BASE_PATH, load, save } from "./storage.ts";
import { note, problem } from "./values.ts";

interface Credential {
  header: string;
  value: string;
}

let credential = load<Credential>("sessionStorage", "credential");

/** Every request of the page goes through it, and so through the server's `auth`. */
export const client: Client = createClient({
  baseUrl: location.origin + BASE_PATH,
  headers: () => credential ? { [credential.header]: credential.value } : {},
  // Someone is watching, and would rather see a failure than wait for it.
  retry: false,
});

/** Whether a header has been given. */
export function hasCredential(): boolean {
  return credential !== undefined;
}

/** Reads the dialog's two fields. A bare token in `Authorization` gets its scheme. */
function credentialOf(name: string, typed: string): Credential | undefined {
  const header = name.trim().replace(/:$/, "") || "Authorization";
  const value = typed.trim();
  if (!value) return undefined;
  const bare = /^authorization$/i.test(header) && !/\s/.test(value);
  return { header, value: bare ? `Bearer ${value}` : value };
}

/** Why a browser would not send this header, if it would not. */
function faultOf({ header, value }: Credential): string | undefined {
  try {
    const { headers } = new Request("/", { headers: { [header]: value } });
    if (headers.has(header)) return undefined;
    return `A page cannot set ${header}. The browser's own cookies are sent anyway.`;
  } catch {
    return "The header or its value has a character that HTTP forbids.";
  }
}

/** Asks for a token or a header, and calls `changed` once it is in use. */
export function askForCredential(changed: () => void): void {
  if (document.querySelector("dialog")) return;
  const header = h("input", {
    value: credential?.header ?? "Authorization",
    spellcheck: false,
    autocapitalize: "off",
  });
  const value = h("input", {
    type: "password",
    value: credential?.value,
    autocomplete: "off",
    autofocus: true,
  });
  const faults = h("div");

  function use(next: Credential | undefined): void {
    const fault = next && faultOf(next);
    if (fault) return faults.replaceChildren(problem(fault));
    credential = next;
    save("sessionStorage", "credential", next);
    dialog.close();
    dialog.remove();
    changed();
  }

  const dialog: HTMLDialogElement = h(
    "dialog",
    { ariaLabel: "Credentials", onclose: () => dialog.remove() },
    form(
      "stack",
      () => use(credentialOf(header.value, value.value)),
      h("h2", {}, "Credentials"),
      note(
        "Sent to this server with every request, and kept until this tab closes.",
      ),
      h("label.field", {}, h("span", {}, "Header"), header),
      h("label.field", {}, h("span", {}, "Token or value"), value),
      faults,
      h(
        "div.actions",
        {},
        h("button.primary", {}, "Save"),
        button("Cancel", () => dialog.close()),
        credential && button("Forget", () => use(undefined), "danger"),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
