/**
 * Agents argue over rounds, and a moderator sums up.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import type { SwarmConfig } from "../config.ts";
import { metadataOf, partiesOf } from "../members.ts";
import { paragraphs, quoteAll } from "../quote.ts";
import { concludeWith, type DebateEntry } from "../result.ts";
import {
  nobodyAnswered,
  roundKey,
  type Session,
  type Strategy,
} from "../session.ts";

/** See the module's description. */
export const debate: Strategy = {
  async play(session) {
    const { config, task } = session;
    const { rounds = 3 } = config.debate ?? {};
    const transcript: DebateEntry[] = [];
    for (let round = 1; round <= rounds; round++) {
      session.announce("debate:round", { round, rounds });
      for (const bench of benches(config)) {
        let input: string | undefined;
        const prompt = (): string =>
          input ??= paragraphs(task.input, recap(transcript));
        const said = await session.each(
          bench,
          (agent) => speak(session, agent, round, prompt),
        );
        for (const entry of said.flat()) {
          transcript.push(entry);
          session.announce("debate:turn", { ...entry });
        }
      }
    }
    if (transcript.length === 0) throw nobodyAnswered();
    const summary = config.moderator && await session.turn({
      key: "summary",
      label: config.moderator.name,
      agent: config.moderator,
      input: () => paragraphs(task.input, recap(transcript)),
      instructions:
        "You moderate a debate that has ended. Weigh the arguments and give the conclusion.",
    });
    return {
      ...summary ? concludeWith(summary) : { output: digestOf(transcript) },
      debateTranscript: transcript,
    };
  },
};

/** Who speaks together, in order: advocates, critics, then the rest. */
function benches(config: SwarmConfig): AnyAgent[][] {
  const sides: AnyAgent[][] = [[], [], []];
  for (const agent of partiesOf(config)) {
    const role = metadataOf(config, agent.name).role?.toLowerCase();
    sides[role === "advocate" ? 0 : role === "critic" ? 1 : 2].push(agent);
  }
  return config.debate?.format === "freeform"
    ? sides.flat().map((agent) => [agent])
    : sides;
}

async function speak(
  session: Session,
  agent: AnyAgent,
  round: number,
  input: () => string,
): Promise<DebateEntry[]> {
  const { config } = session;
  const { role } = metadataOf(config, agent.name);
  const key = roundKey(agent.name, round);
  const answer = await session.turn({
    key,
    label: key,
    agent,
    input,
    instructions:
      `You are ${agent.name}${
        role ? `, as ${role},` : ""
      } in round ${round} of a debate. ` +
      "Make your case, and answer the strongest points of the others.",
    maxTokens: config.debate?.maxTokensPerTurn,
  });
  if (!answer) return [];
  return [{
    round,
    agentName: agent.name,
    ...(role && { role }),
    content: answer.output,
  }];
}

function heading({ agentName, role, round }: DebateEntry): string {
  return `${agentName}${role ? ` (${role})` : ""}, round ${round}`;
}

function recap(transcript: DebateEntry[]): string | false {
  const said = transcript.map((entry) => ({
    from: heading(entry),
    text: entry.content,
  }));
  return said.length > 0 && `The debate so far:\n${quoteAll(said)}`;
}

function digestOf(transcript: DebateEntry[]): string {
  return paragraphs(
    ...transcript.map((entry) => `${heading(entry)}:\n${entry.content}`),
  );
}
