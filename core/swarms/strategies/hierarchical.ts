/**
 * A supervisor delegates to workers, and answers.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import { type ToolContext, within } from "../../agents/tool_context.ts";
import { failure } from "../../protocol/error.ts";
import { metadataOf } from "../members.ts";
import { clip, paragraphs, quote, wordsOf } from "../quote.ts";
import { concludeWith } from "../result.ts";
import { nobodyAnswered, type Session, type Strategy } from "../session.ts";
import type { Seat, ToolSpec } from "../tool_spec.ts";

/** The latest task that one agent gave to one worker. Without `output`, the worker failed. */
interface Assignment {
  task: string;
  output?: string;
}

const SUMMARY_LENGTH = 500;
const worker = { type: "string", description: "The worker's name." };
const words = { type: "string", minLength: 1 };

const delegateTask: ToolSpec<{ worker: string; task: string }> = {
  name: "delegate_task",
  description:
    "Gives a task to a worker and waits for the answer. The worker knows only what the task says.",
  required: { worker, task: words },
  act: (seat, { worker, task }, context) =>
    assign(seat, find(seat, worker), task, task, context),
};

const requestRevision: ToolSpec<{ worker: string; feedback: string }> = {
  name: "request_revision",
  description:
    "Has a worker redo the last task that you gave it, and waits for the answer.",
  required: { worker, feedback: words },
  act(seat, { worker, feedback }, context) {
    const agent = find(seat, worker);
    const { task, output } = lastAssignment(seat, agent) ?? {};
    if (task === undefined) {
      throw failure(
        "TOOL_INVALID_ARGS",
        `You have given "${agent.name}" no task yet.`,
      );
    }
    const input = paragraphs(
      task,
      output &&
        `Your earlier answer:\n${quote({ from: agent.name, text: output })}`,
      `Revise it as follows: ${feedback}`,
    );
    return assign(seat, agent, task, input, context);
  },
};

const checkProgress: ToolSpec<{ worker: string }> = {
  name: "check_progress",
  description: "Shows how the last task that you gave a worker went.",
  required: { worker },
  act: (seat, { worker }) => report(seat, find(seat, worker)),
};

const listWorkers: ToolSpec = {
  name: "list_workers",
  description: "Lists the workers and what each is good at.",
  act: (seat) => ({ workers: roster(seat.session, available(seat)) }),
};

const TOOLS = [delegateTask, requestRevision, checkProgress, listWorkers];

/** See the module's description. */
export const hierarchical: Strategy = {
  tools: TOOLS,
  async play(session) {
    const { supervisor, workers } = session.config;
    const answer = await session.turn({
      key: "supervisor",
      label: supervisor!.name,
      agent: supervisor!,
      input: () => session.task.input,
      instructions:
        `You lead a team. Delegate with delegate_task, then give the final answer yourself. Your workers: ${
          JSON.stringify(roster(session, workers!))
        }`,
      tools: TOOLS,
    });
    if (!answer) throw nobodyAnswered();
    return concludeWith(answer);
  },
};

function roster({ config }: Session, workers: readonly AnyAgent[]): object[] {
  return workers.map(({ name, description }) => {
    const { role, expertise } = metadataOf(config, name);
    return { name, description, role, expertise };
  });
}

/** Nobody delegates back up the chain that led to them. */
function available({ session, name, above }: Seat): AnyAgent[] {
  return session.config.workers!.filter((each) =>
    each.name !== name && !above.includes(each.name)
  );
}

function find(seat: Seat, name: string): AnyAgent {
  const workers = available(seat);
  const loose = name.trim().toLowerCase();
  const found = workers.find((each) => each.name === name) ??
    workers.find((each) => each.name.toLowerCase() === loose);
  if (found) return found;
  throw failure(
    "TOOL_INVALID_ARGS",
    `You have no worker ${JSON.stringify(name)}. You have: ${
      workers.map((each) => each.name).join(", ") || "none"
    }.`,
  );
}

function lastAssignment(
  { session, name }: Seat,
  agent: AnyAgent,
): Assignment | undefined {
  return session.notes.at(name).get<Assignment>(agent.name);
}

async function assign(
  seat: Seat,
  agent: AnyAgent,
  task: string,
  input: string,
  context: ToolContext,
): Promise<object> {
  const { session } = seat;
  const { workerCommunication, maxDelegationDepth = 3 } =
    session.config.hierarchical ?? {};
  const above = [...seat.above, seat.name];
  const answer = await within(
    context,
    "worker",
    (scope) =>
      session.inLine(above.length, () =>
        session.turn({
          key: `delegated:${context.idempotencyKey}`,
          label: agent.name,
          agent,
          input: () => input,
          tools: workerCommunication && above.length < maxDelegationDepth
            ? TOOLS
            : [],
          delegated: { scope, above },
        })),
  );
  const output = answer && wordsOf(answer);
  session.notes.at(seat.name).set(agent.name, { task, output });
  return report(seat, agent);
}

function report(seat: Seat, agent: AnyAgent): object {
  const { visibility = "full" } = seat.session.config.hierarchical ?? {};
  const last = lastAssignment(seat, agent);
  const worker = agent.name;
  if (last?.output === undefined) {
    return { worker, status: last ? "failed" : "idle" };
  }
  const output = {
    full: last.output,
    summary: clip(last.output, SUMMARY_LENGTH),
    none: undefined,
  }[visibility];
  return { worker, status: "completed", output };
}
