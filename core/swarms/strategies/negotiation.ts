/**
 * Agents trade offers until one binds enough of them.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import { failure } from "../../protocol/error.ts";
import { metadataOf, partiesOf } from "../members.ts";
import { paragraphs, quoteAll } from "../quote.ts";
import type { Conclusion } from "../result.ts";
import {
  nobodyAnswered,
  roundKey,
  type Session,
  type Strategy,
} from "../session.ts";
import {
  awaits,
  backers,
  type NegotiationResult,
  type Offer,
  Table,
} from "./negotiation_table.ts";
import { describe, NEGOTIATION_TOOLS, offersFor } from "./negotiation_tools.ts";

type Ending = Pick<NegotiationResult, "outcome" | "agreement">;

const STALLS_BEFORE_MEDIATION = 3;

/** See the module's description. */
export const negotiation: Strategy = {
  tools: NEGOTIATION_TOOLS,
  async play(session) {
    const { maxRounds = 10, turnTimeout = 30_000 } =
      session.config.negotiation ?? {};
    const table = new Table(session);
    const parties = new Map(
      partiesOf(session.config).map((agent) => [agent.name, agent]),
    );
    let [round, progress, stalls] = [0, 0, 0];
    let [heard, mediated] = [false, false];

    while (round < maxRounds) {
      session.announce("negotiation:round", { round: ++round, maxRounds });
      const order = session.remember(`order:${round}`, () => {
        table.open(round);
        return turnOrder(session, table);
      });
      for (const name of order) {
        const key = roundKey(name, round);
        const answer = await session.turn({
          key,
          label: key,
          agent: parties.get(name) ?? missing(name),
          input: () => brief(session, offersFor(table, name)),
          instructions:
            `You are ${name}, in round ${round} of at most ${maxRounds} of a negotiation between ${
              [...parties.keys()].join(", ")
            }. Only your tool calls count: make, counter, accept or reject offers, then end your turn.`,
          tools: NEGOTIATION_TOOLS,
          forfeitAfter: turnTimeout,
        });
        heard ||= answer !== undefined;
        const ending = session.remember(`after:${key}`, () => settled(table));
        if (ending) return conclude(session, table, round, ending);
      }
      const reached = session.remember(
        `progress:${round}`,
        () => table.progress,
      );
      stalls = reached > progress ? 0 : stalls + 1;
      progress = reached;
      if (stalls < STALLS_BEFORE_MEDIATION) continue;
      if (mediated || round === maxRounds || !await mediate(session, table)) {
        break;
      }
      mediated = true;
    }
    if (!heard) throw nobodyAnswered();
    session.announce("negotiation:deadlock", { round });
    return conclude(
      session,
      table,
      round,
      await breakDeadlock(session, table, round),
    );
  },
};

function missing(name: string): never {
  throw failure(
    "CHECKPOINT_MISMATCH",
    `The swarm no longer has the party "${name}".`,
  );
}

function weigh({ config }: Session, parties: string[]): number {
  return parties.reduce(
    (sum, name) => sum + (metadataOf(config, name).weight ?? 1),
    0,
  );
}

function turnOrder(session: Session, { present, offers }: Table): string[] {
  const how = session.config.negotiation?.turnOrder;
  const rank = (name: string): number =>
    how === "priority"
      ? weigh(session, [name])
      : how === "dynamic"
      ? offers.filter((offer) => awaits(offer, name)).length
      : 0;
  const ranks = new Map(present.map((name) => [name, rank(name)]));
  return present.sort((a, b) => ranks.get(b)! - ranks.get(a)!);
}

function brief({ task }: Session, offers: Offer[]): string {
  return paragraphs(
    task.input,
    offers.length
      ? `Offers so far:\n${quoteAll(offers.map(describe))}`
      : "There are no offers yet.",
  );
}

function agreed(outcome: Ending["outcome"], offer: Offer): Ending {
  return {
    outcome,
    agreement: {
      terms: offer.terms,
      parties: backers(offer),
      offerId: offer.id,
    },
  };
}

function settled({ agreement, present, quorum }: Table): Ending | undefined {
  if (agreement) return agreed("agreement", agreement);
  return present.length < quorum ? { outcome: "terminated" } : undefined;
}

/** The offer with the most weight behind it, and of those the latest. */
function bestBacked(session: Session, offers: Offer[]): Offer | undefined {
  return offers.sort((a, b) =>
    weigh(session, backers(a)) - weigh(session, backers(b))
  ).at(-1);
}

/** Asks an outsider for terms. */
async function askForTerms(
  session: Session,
  table: Table,
  key: string,
  agent: AnyAgent,
  instructions: string,
): Promise<unknown> {
  const input = (): string => brief(session, table.offers);
  const answer = await session.turn({
    key,
    label: agent.name,
    agent,
    input,
    instructions,
  });
  return answer?.structured ?? answer?.output;
}

/** Puts a compromise to everyone: the moderator's, or else the best-backed terms so far. */
async function mediate(session: Session, table: Table): Promise<boolean> {
  const { moderator } = session.config;
  const proposed = moderator && await askForTerms(
    session,
    table,
    "mediation",
    moderator,
    "You mediate a negotiation that has stalled. Answer with terms that every party could accept, and nothing else.",
  );
  return session.remember("mediated", () => {
    const terms = proposed ?? bestBacked(session, table.offers)?.terms;
    return terms !== undefined && !!table.propose(undefined, terms);
  });
}

async function breakDeadlock(
  session: Session,
  table: Table,
  rounds: number,
): Promise<Ending> {
  const {
    supervisor,
    moderator,
    negotiation: { onDeadlock = "escalate" } = {},
  } = session.config;
  if (onDeadlock === "escalate") return { outcome: "escalated" };
  if (onDeadlock === "fail") {
    throw failure(
      "SWARM_CONSENSUS_FAILED",
      `The parties did not agree in ${rounds} rounds.`,
    );
  }
  const best = bestBacked(session, table.offers);
  if (onDeadlock === "majority-rules") {
    const everyone = weigh(
      session,
      partiesOf(session.config).map(({ name }) => name),
    );
    const carried = best && weigh(session, backers(best)) > everyone / 2;
    return carried ? agreed("agreement", best) : { outcome: "deadlock" };
  }
  const judge = onDeadlock === "arbitrate"
    ? moderator ?? supervisor
    : supervisor;
  if (!judge) {
    return best ? agreed("arbitrated", best) : { outcome: "deadlock" };
  }
  const terms = await askForTerms(
    session,
    table,
    "ruling",
    judge,
    "A negotiation has failed, and you decide it. Answer with the terms that will hold.",
  );
  if (terms === undefined) throw nobodyAnswered();
  return { outcome: "arbitrated", agreement: { terms, parties: [] } };
}

function conclude(
  session: Session,
  table: Table,
  rounds: number,
  ending: Ending,
): Conclusion {
  const { outcome, agreement } = ending;
  session.announce(`negotiation:${outcome === "agreement" ? outcome : "end"}`, {
    ...ending,
    rounds,
  });
  const heading = {
    agreement: "AGREEMENT REACHED",
    arbitrated: "ARBITRATED",
    deadlock: "DEADLOCK",
    escalated: "ESCALATION REQUIRED",
    terminated: "NEGOTIATION TERMINATED",
  }[outcome];
  const { terms, parties = [] } = agreement ?? {};
  return {
    output: paragraphs(
      heading,
      agreement
        ? `Terms: ${typeof terms === "string" ? terms : JSON.stringify(terms)}`
        : `The parties did not agree in ${rounds} rounds.`,
      parties.length > 0 && `Parties: ${parties.join(", ")}`,
    ),
    negotiationResult: { ...ending, rounds, offers: table.offers },
  };
}
