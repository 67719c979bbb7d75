/**
 * Asks for what a paused run waits on: decisions on calls, and answers to questions.
 * @module
 */

import type { JsonObject } from "../../../core/protocol/json.ts";
import type {
  Answers,
  Decision,
  Interrupt,
  Pause,
  PendingApproval,
} from "../../../core/protocol/run.ts";
import { badge, button, form, h, mark } from "./dom.ts";
import { fieldFor, jsonField } from "./schema_form.ts";
import { note, valueBlock } from "./values.ts";

/** Takes a card's answer, and the words for it. `undefined` leaves the wait as it is. */
type Settle<T> = (answer: T | undefined, words: string) => void;

function card(kind: string, title: string): HTMLElement {
  return h(
    "section.card.waiting.stack",
    // The card takes the focus, not its button, so that a stray Enter approves nothing.
    { ariaLabel: `${kind}: ${title}`, tabIndex: -1 },
    h("header", {}, h("h3", {}, title), badge("paused", kind)),
  );
}

function approvalCard(
  call: PendingApproval,
  alone: boolean,
  settle: Settle<Decision>,
): HTMLElement {
  const shown = valueBlock(call.arguments);
  const editor = jsonField({
    schema: { type: "object", default: call.arguments },
    label: "Arguments",
    required: true,
  });
  editor.element.hidden = true;
  const reason = h("input", {
    ariaLabel: "Reason for declining",
    placeholder: "Reason, if you decline",
    // Enter would submit the form, which approves.
    onkeydown(event) {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      decline();
    },
  });
  const approve = h("button.primary", {}, "Approve");
  const edit = button("Edit", () => {
    shown.hidden = edit.hidden = true;
    editor.element.hidden = false;
    approve.textContent = "Approve as edited";
    editor.element.focus();
  });
  const decline = (): void =>
    settle(
      { approved: false, reason: reason.value || undefined },
      "To decline",
    );

  function submit(): void {
    const edited = editor.read() as JsonObject;
    const same = JSON.stringify(edited) === JSON.stringify(call.arguments);
    const updatedArguments = same ? undefined : edited;
    settle({ approved: true, updatedArguments }, "To approve");
  }

  const element = card("Approval", call.toolName);
  element.append(form(
    "stack",
    submit,
    call.description && note(call.description),
    !!call.sideEffects?.length &&
      note(`Side effects: ${call.sideEffects.join(", ")}.`),
    call.mayRepeat &&
      h("p.problem", {}, "This call ran before, and may have taken effect."),
    call.needsApprover && note("Only this tool's approver can approve it."),
    shown,
    editor.element,
    h(
      "div.actions",
      {},
      approve,
      edit,
      button("Decline", decline, "danger"),
      reason,
      call.needsApprover && !alone &&
        button("Leave to the approver", () => settle(undefined, "To leave")),
    ),
  ));
  return element;
}

function questionCard(ask: Interrupt, settle: Settle<unknown>): HTMLElement {
  const field = fieldFor(ask.responseSchema, "Answer", true);
  const expiry = ask.expiresAt && new Date(ask.expiresAt);
  const skip = (): void => settle(undefined, "To skip");
  const element = card("Question", ask.message);
  element.append(form(
    "stack",
    () => settle(field.read(), "Answer ready"),
    ask.details !== undefined && valueBlock(ask.details),
    field.element,
    expiry && note(`No answer is taken after ${expiry.toLocaleString()}.`),
    h(
      "div.actions",
      {},
      h("button.primary", {}, "Send answer"),
      expiry && button("Skip, if it has expired", skip),
    ),
  ));
  return element;
}

/** Shows a card for each wait, and calls `send` whenever all have an answer. */
export function pauseForm(
  { pauseId, pendingApprovals = [], interrupts = [] }: Partial<Pause>,
  send: (answers: Answers) => void,
): HTMLElement {
  const questions = interrupts.filter(({ kind }) => kind !== "approval");
  const decisions = new Map<string, Decision | undefined>();
  const responses = new Map<string, unknown>();
  const open = new Set<number>();

  function settler<T>(at: number, id: string, into: Map<string, T>): Settle<T> {
    open.add(at);
    return (answer, words) => {
      into.set(id, answer as T);
      open.delete(at);
      if (!alone) mark(cards[at].querySelector(".badge")!, "stopped", words);
      const [next] = open;
      if (next !== undefined) return cards[next].focus();
      // JSON leaves out the answers that are `undefined`.
      send({
        pauseId,
        decisions: Object.fromEntries(decisions) as Answers["decisions"],
        responses: Object.fromEntries(responses),
      });
    };
  }

  const { length } = pendingApprovals;
  const alone = length + questions.length === 1;
  const cards = [
    ...pendingApprovals.map((call, at) =>
      approvalCard(call, alone, settler(at, call.toolCallId, decisions))
    ),
    ...questions.map((question, at) =>
      questionCard(question, settler(length + at, question.id, responses))
    ),
  ];
  return h(
    "div.stack",
    {},
    !alone && note(`The run goes on once all ${cards.length} have an answer.`),
    ...cards,
  );
}
