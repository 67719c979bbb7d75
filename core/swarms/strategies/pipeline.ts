/**
 * Each stage's output feeds the next.
 * @module
 */

import { failure } from "../../protocol/error.ts";
import type { PipelineGate } from "../config.ts";
import { entryOf, stagesOf } from "../members.ts";
import { paragraphs, type Quotation, quote, wordsOf } from "../quote.ts";
import { concludeWith, type TurnAnswer } from "../result.ts";
import { nobodyAnswered, type Session, type Strategy } from "../session.ts";

/** See the module's description. */
export const pipeline: Strategy = {
  async play(session) {
    const { config, task: { input, context }, blackboard } = session;
    const { stageInput, gates } = config.pipeline ?? {};
    const stages = stagesOf(config);
    const outputs = new Map<string, string>();
    // By index, what each stage last handed on.
    const said: Quotation[] = [];
    const refusals = new Map<string, number>();
    let refused: Quotation | undefined;
    let last: TurnAnswer | undefined;

    for (let index = 0, step = 0; index < stages.length; step++) {
      const stage = stages[index];
      const { name, agent } = stage;
      const about = { stage: name, index, agentName: agent.name };
      session.announce("pipeline:stage", { ...about, total: stages.length });
      const upstream = said.slice(0, index).filter(Boolean).at(-1);
      const custom = stageInput &&
        await session.consult(`input:${step}`, async () => {
          const known = {
            input,
            context,
            stageIndex: index,
            outputs,
            refused: refused?.text,
            blackboard,
          };
          const text = await stageInput(upstream?.text ?? input, stage, known);
          if (typeof text === "string" && text.trim()) return text;
          const fault = `pipeline.stageInput gave no text for stage "${name}".`;
          throw failure("CONFIGURATION_ERROR", fault);
        });
      const answer = await session.turn({
        key: `step:${step}`,
        label: name,
        agent,
        input: () => custom ?? prompt(input, upstream, refused),
      });
      if (answer) {
        last = answer;
        refused = undefined;
        outputs.set(name, answer.output);
        said[index] = { from: name, text: wordsOf(answer) };
        session.announce("pipeline:stage:complete", about);
      }

      const gate = stage.gate === false ? undefined : entryOf(gates, name);
      const passed = !gate || await passes(session, gate, step, answer);
      const { onFail = "abort", maxRetries = 3 } = gate ?? {};
      if (gate) {
        session.announce(`pipeline:gate:${passed ? "pass" : "fail"}`, about);
      }
      if (passed || onFail === "skip") {
        index++;
        continue;
      }
      const count = (refusals.get(name) ?? 0) + 1;
      if (onFail === "abort" || count > maxRetries) {
        const times = count > 1 ? ` ${count} times` : "";
        throw failure(
          "SWARM_GATE_FAILED",
          `Stage "${name}" failed its gate${times}.`,
        );
      }
      refusals.set(name, count);
      refused = answer && said[index];
      index = onFail === "retry-previous"
        ? Math.max(index - 1, 0)
        : stages.findIndex((each) => `goto:${each.name}` === onFail);
    }
    if (!last) throw nobodyAnswered();
    return { ...concludeWith(last), pipelineOutputs: outputs };
  },
};

function prompt(
  input: string,
  upstream: Quotation | undefined,
  refused: Quotation | undefined,
): string {
  return paragraphs(
    input,
    upstream && upstream.from !== refused?.from &&
      `Do your part, from the output of the stage before you:\n${
        quote(upstream)
      }`,
    refused &&
      `This output did not pass a check. Do your part with that in mind:\n${
        quote(refused)
      }`,
  );
}

/** A stage that was skipped has shown nothing that could pass. */
function passes(
  session: Session,
  gate: PipelineGate,
  step: number,
  answer: TurnAnswer | undefined,
): Promise<boolean> {
  return session.consult(`gate:${step}`, async () => {
    try {
      return !!(answer && await gate.condition(answer.output));
    } catch (error) {
      session.reporter.absorbed("A pipeline's gate threw", error);
      return false;
    }
  });
}
