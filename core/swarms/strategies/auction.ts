/**
 * Agents bid, and the winner does the task.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import { failure } from "../../protocol/error.ts";
import { metadataOf } from "../members.ts";
import { labelled, paragraphs } from "../quote.ts";
import { concludeWith } from "../result.ts";
import { nobodyAnswered, type Session, type Strategy } from "../session.ts";

interface Bid {
  agent: AnyAgent;
  score: number;
}

/** See the module's description. */
export const auction: Strategy = {
  async play(session) {
    const { agents, auction: { selection, minBid = 0 } = {} } = session.config;
    session.announce("auction:start", {
      participants: agents!.map(({ name }) => name),
    });
    const placed = (await session.each(agents!, (agent) => bid(session, agent)))
      .flat();
    const bids = new Map(placed.map(({ agent, score }) => [agent.name, score]));
    bids.forEach((score, agentName) =>
      session.announce("auction:bid", { agentName, score })
    );
    // The sort is stable, so the first listed wins a tie.
    const eligible = placed.filter(({ score }) => score >= minBid)
      .sort((a, b) => b.score - a.score);
    if (eligible.length === 0) {
      throw failure(
        "SWARM_NO_WORKERS",
        `No agent bid ${minBid} or more for the task.`,
      );
    }
    for (let n = 0; eligible.length; n++) {
      const at = selection === "weighted-random"
        ? draw(eligible, session.remember(`draw:${n}`, Math.random))
        : 0;
      const [{ agent, score }] = eligible.splice(at, 1);
      const agentName = agent.name;
      session.announce("auction:winner", { agentName, score });
      const answer = await session.turn({
        key: `task:${n}`,
        label: agentName,
        agent,
        input: () => session.task.input,
      });
      if (!answer) continue;
      session.announce("auction:complete", { agentName });
      return { ...concludeWith(answer), bids, auctionWinner: agentName };
    }
    throw nobodyAnswered();
  },
};

async function bid(session: Session, agent: AnyAgent): Promise<Bid[]> {
  const { config, task } = session;
  const key = `bid:${agent.name}`;
  const bidFunction = config.auction?.bidFunction;
  if (bidFunction) {
    const score = await session.consult(key, async () => {
      const given = await bidFunction(agent, task.input);
      if (Number.isFinite(given)) return given;
      const fault =
        `auction.bidFunction gave ${given} for "${agent.name}", not a finite number.`;
      throw failure("CONFIGURATION_ERROR", fault);
    });
    return [{ agent, score }];
  }
  const { expertise = [] } = metadataOf(config, agent.name);
  const tools = agent.tools.map(({ name }) => name);
  const answer = await session.turn({
    key,
    agent,
    input: () => task.input,
    instructions: paragraphs(
      'Do not do the task yet. Rate how well you could do it, from 0 to 1, in a last line "SCORE: <number>".',
      expertise.length > 0 && `Your expertise: ${expertise.join(", ")}.`,
      tools.length > 0 && `You would have these tools: ${tools.join(", ")}.`,
    ),
    talkOnly: true,
  });
  return answer ? [{ agent, score: scoreIn(answer.output) }] : [];
}

/** Reads `0.8`, `0,8`, `8/10` or `80%`. Anything else is a middling bid. */
function scoreIn(output: string): number {
  const [, digits, percent, outOf] =
    /^[\s*_`]*(\d*[.,]?\d+)\s*(?:(%)|\/\s*(\d+))?/
      .exec(labelled(output, "score")?.slice(0, 100) ?? "") ?? [];
  const score = Number(digits?.replace(",", ".")) /
    (percent ? 100 : Number(outOf ?? 1));
  return score <= 1 ? score : 0.5;
}

/** The index that a number from 0 up to 1 picks, with chances in proportion to the bids. */
function draw(bids: Bid[], chance: number): number {
  let left = chance * bids.reduce((sum, { score }) => sum + score, 0);
  const at = bids.findIndex(({ score }) => (left -= score) < 0);
  return at === -1 ? Math.floor(chance * bids.length) : at;
}
