/**
 * Puts a paused run's approvals and questions to the user.
 * @module
 */

import { isObject, type JsonSchema } from "../../core/protocol/json.ts";
import { parseJson } from "../../core/providers/wire.ts";
import type {
  Answers,
  Decision,
  Interrupt,
  Pause,
  PendingApproval,
} from "../../core/protocol/run.ts";
import { compileSchema } from "../../core/protocol/schema.ts";
import { oneLine, print, visibleJson } from "./terminal.ts";

/** Gives the line typed at a prompt. It throws if none will come. */
export type Ask = (prompt: string) => Promise<string>;

/** Asks for all that the thread's owner can answer, if there is any. */
export async function answer(
  { pauseId, pendingApprovals = [], interrupts = [] }: Partial<Pause>,
  ask: Ask,
): Promise<Answers | undefined> {
  const decisions: [string, Decision][] = [];
  const responses: [string, unknown][] = [];
  for (const call of pendingApprovals) {
    print(`${call.toolName} ${visibleJson(call.arguments)}\n`, "yellow");
    if (call.needsApprover) print("  This waits for an approver.\n");
    else decisions.push([call.toolCallId, await decide(call, ask)]);
  }
  // An approval is listed among the interrupts too.
  const questions = interrupts.filter(({ id }) =>
    !pendingApprovals.some(({ toolCallId }) => toolCallId === id)
  );
  for (const question of questions) {
    print(`${oneLine(question.message)}\n`, "yellow");
    const value = isOver(question)
      ? undefined
      : await fill(question.responseSchema, ask);
    if (isOver(question)) print("  This question has expired.\n");
    else responses.push([question.id, value]);
  }
  if (decisions.length + questions.length === 0) return;
  return {
    pauseId,
    decisions: Object.fromEntries(decisions),
    responses: Object.fromEntries(responses),
  };
}

function isOver({ expiresAt = "" }: Interrupt): boolean {
  return Date.parse(expiresAt) <= Date.now();
}

async function decide(
  { description, mayRepeat }: PendingApproval,
  ask: Ask,
): Promise<Decision> {
  print(`  ${oneLine(description)}\n`, "dim");
  if (mayRepeat) print("  An earlier try may already have done this.\n", "red");
  for (;;) {
    const line = await ask("Approve? [y]es, [n]o and why, [e]dit:");
    if (/^y(es)?$/i.test(line)) return { approved: true };
    const no = /^no?(?:[\s,:]+(.*))?$/i.exec(line);
    if (no) return { approved: false, reason: no[1] || undefined };
    if (!/^e(dit)?$/i.test(line)) continue;
    const updatedArguments = parseJson(
      await ask("Approve with these arguments, as JSON:"),
    );
    if (isObject(updatedArguments)) return { approved: true, updatedArguments };
    print("  That is not a JSON object.\n", "red");
  }
}

/** Asks until the answer fits: for an object, field by field. */
async function fill(
  schema: JsonSchema = { type: "string" },
  ask: Ask,
): Promise<unknown> {
  const whole = compileSchema(schema, "The question's schema");
  const fields = Object.entries(
    Object(schema.properties) as Record<string, JsonSchema>,
  );
  const required = [schema.required].flat();
  for (;;) {
    let value: unknown;
    if (fields.length) {
      const given: [string, unknown][] = [];
      for (const [name, field] of fields) {
        const optional = !required.includes(name);
        const line = await ask(
          `${name}${hint(field)}${optional ? " (optional)" : ""}:`,
        );
        if (line || !optional) given.push([name, read(line, field)]);
      }
      value = Object.fromEntries(given);
    } else value = read(await ask(`Answer${hint(schema)}:`), schema);
    const { problem } = await whole.check(value);
    if (problem === undefined) return value;
    print(`  ${oneLine(problem)}\n`, "red");
  }
}

function hint({ type, enum: choices }: JsonSchema): string {
  if (Array.isArray(choices)) return ` (${choices.join(", ")})`;
  if (type === "boolean") return " (yes or no)";
  if (type === "string") return "";
  return type === "number" || type === "integer" ? ` (${type})` : " (JSON)";
}

/** Takes a line for the value that it most plainly means under `schema`. */
function read(line: string, { type, enum: choices }: JsonSchema): unknown {
  if (Array.isArray(choices)) {
    return choices.find((it) => String(it) === line) ??
      choices.find((it) => String(it).toLowerCase() === line.toLowerCase()) ??
      line;
  }
  if (type === "boolean" && /^(y|yes|n|no)$/i.test(line)) {
    return /^y/i.test(line);
  }
  return [type].flat().includes("string") ? line : parseJson(line) ?? line;
}
