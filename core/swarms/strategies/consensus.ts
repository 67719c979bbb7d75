/**
 * Agents vote, in rounds, until enough of them agree.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import { failure } from "../../protocol/error.ts";
import { entryOf, metadataOf, partiesOf } from "../members.ts";
import { labelled, paragraphs, quoteAll } from "../quote.ts";
import { concludeWith } from "../result.ts";
import {
  nobodyAnswered,
  roundKey,
  type Session,
  type Strategy,
} from "../session.ts";
import type { ToolSpec } from "../tool_spec.ts";
import { type Ballot, count, tidy } from "./ballots.ts";

interface Vote {
  agentName: string;
  /** Absent if the agent did not vote. */
  choice?: string;
  reasons: string;
}

// Sums of fractions such as 0.1 + 0.2 are not exact.
const TOLERANCE = 1e-9;

const castVote: ToolSpec<{ decision: string; reasoning?: string }> = {
  name: "cast_vote",
  description: "Casts your vote in this round, in place of any earlier one.",
  required: { decision: { type: "string", description: "In a few words." } },
  optional: { reasoning: { type: "string" } },
  changes: "run",
  act({ session, key }, { decision, reasoning }) {
    const choice = tidy(decision);
    if (!choice) throw failure("TOOL_INVALID_ARGS", "The decision is empty.");
    session.notes.set(key, { choice, reasoning });
    return "Your vote is counted.";
  },
};

/** See the module's description. */
export const consensus: Strategy = {
  tools: [castVote],
  async play(session) {
    const { config, task } = session;
    const { maxRounds = 3, resolution, onNoConsensus = "fail" } =
      config.consensus ?? {};
    const threshold = resolution === "unanimous"
      ? 1
      : config.consensus?.threshold ?? 0.5;
    const voters = partiesOf(config);
    const whole = voters.reduce(
      (sum, { name }) => sum + weightOf(session, name),
      0,
    );
    let cast: Vote[] = [];
    let votes = new Map<string, string>();
    let totals: Ballot[] = [];

    for (let round = 1; round <= maxRounds; round++) {
      session.announce("consensus:round", { round, maxRounds });
      let input: string | undefined;
      const prompt = (): string =>
        input ??= paragraphs(task.input, recap(cast));
      cast = (await session.each(voters, (agent) =>
        vote(session, agent, round, prompt))).flat();
      if (cast.length === 0) {
        throw nobodyAnswered();
      }
      votes = new Map();
      for (const { agentName, choice } of cast) {
        session.announce("consensus:turn", {
          round,
          agentName,
          vote: choice ?? null,
        });
        if (choice !== undefined) {
          votes.set(agentName, choice);
        }
      }
      totals = count(
        Array.from(
          votes,
          ([name, choice]) => ({ choice, weight: weightOf(session, name) }),
        ),
      );
      const [first, second] = totals;
      const leads = first && first.weight > (second?.weight ?? 0) + TOLERANCE;
      if (!leads || first.weight / whole < threshold - TOLERANCE) {
        continue;
      }
      const decision = first.choice;
      session.announce("consensus:reached", {
        round,
        decision,
        share: first.weight / whole,
      });
      return {
        output: `CONSENSUS REACHED\n\nDecision: ${decision}\n\n${
          table(totals, round)
        }`,
        consensus: { outcome: "reached", decision, rounds: round },
        votes,
      };
    }

    if (onNoConsensus === "fail") {
      const message = `The agents did not agree in ${maxRounds} rounds.`;
      throw failure("SWARM_CONSENSUS_FAILED", message);
    }
    if (onNoConsensus === "escalate") {
      return {
        output: `ESCALATION REQUIRED\n\nThe agents did not agree.\n\n${
          table(totals, maxRounds)
        }`,
        consensus: { outcome: "escalated", rounds: maxRounds },
        votes,
      };
    }
    const ruling = await session.turn({
      key: "ruling",
      label: config.supervisor!.name,
      agent: config.supervisor!,
      input: () => paragraphs(task.input, recap(cast)),
      instructions: "Your team voted and did not agree. Make the decision.",
    });
    if (!ruling) throw nobodyAnswered();
    return {
      ...concludeWith(ruling),
      consensus: { outcome: "supervisor-decided", rounds: maxRounds },
      votes,
    };
  },
};

async function vote(
  session: Session,
  agent: AnyAgent,
  round: number,
  input: () => string,
): Promise<Vote[]> {
  const key = roundKey(agent.name, round);
  const answer = await session.turn({
    key,
    label: key,
    agent,
    input,
    instructions:
      'You are one of several voters. Give your reasons, then vote with cast_vote or a last line "VOTE: <your choice, in a few words>". To agree with an earlier vote, use its words.',
    tools: [castVote],
  });
  if (!answer) return [];
  const byTool = session.notes.get<{ choice: string; reasoning?: string }>(key);
  return [{
    agentName: agent.name,
    choice: byTool?.choice ?? tidy(labelled(answer.output, "vote") ?? ""),
    reasons: paragraphs(byTool?.reasoning, answer.output),
  }];
}

function weightOf({ config }: Session, name: string): number {
  if (config.consensus?.resolution !== "weighted") return 1;
  return entryOf(config.consensus.weights, name) ??
    metadataOf(config, name).weight ?? 1;
}

function recap(cast: Vote[]): string | undefined {
  if (cast.length === 0) return undefined;
  const said = cast.map(({ agentName, choice, reasons }) => ({
    from: agentName,
    text: `${
      choice === undefined ? "Did not vote" : `Voted for: ${choice}`
    }\n${reasons}`,
  }));
  return `The last round of voting brought no agreement:\n${quoteAll(said)}`;
}

function table(totals: Ballot[], round: number): string {
  const rows = totals.map(({ choice, weight }) =>
    `\n- ${choice}: ${+weight.toFixed(6)}`
  );
  return `Votes in round ${round}:${rows.join("") || " none"}`;
}
