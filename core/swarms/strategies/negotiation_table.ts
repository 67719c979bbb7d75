/**
 * The offers, coalitions and parties of one negotiation, and the rules on them.
 * @module
 */

import { failure } from "../../protocol/error.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Journal } from "../../runs/journal.ts";
import { partiesOf } from "../members.ts";
import type { Session } from "../session.ts";

/** Terms that one party puts to others. */
export interface Offer {
  /** `offer_1`, `offer_2` and so on. */
  id: string;
  /** Who made it. A mediated offer has no party behind it. */
  from?: string;
  /** Who must accept it. */
  to: string[];
  /** Any JSON. */
  terms: unknown;
  /** The round in which it was made. */
  round: number;
  /** When, in milliseconds of the run, not counting pauses. */
  madeAt: number;
  /** It binds once it is `accepted`. */
  status: "open" | "accepted" | "rejected" | "countered" | "expired";
  /** Those of `to` who have accepted. */
  acceptedBy: string[];
  /** The offer that it answers. */
  counters?: string;
  /** Why it was rejected. */
  reason?: string;
}

/** How a negotiation ended. */
export interface NegotiationResult {
  /** Only `agreement` and `arbitrated` settle anything. */
  outcome: "agreement" | "deadlock" | "escalated" | "arbitrated" | "terminated";
  /** What was settled, and who stands behind it. */
  agreement?: { terms: unknown; parties: string[]; offerId?: string };
  /** How many rounds were begun. */
  rounds: number;
  /** Every offer, oldest first. */
  offers: Offer[];
}

const MAX_TERMS_LENGTH = 10_000;

/** Refuses a party's move, for a reason that its model reads. */
function foul(why: string): never {
  throw failure("TOOL_INVALID_ARGS", why);
}

/** Those who stand behind an offer. */
export function backers({ from, acceptedBy }: Offer): string[] {
  return from === undefined ? acceptedBy : [from, ...acceptedBy];
}

/** Whether an offer is waiting for this party's answer. */
export function awaits(offer: Offer, party: string): boolean {
  return offer.status === "open" && offer.to.includes(party) &&
    !offer.acceptedBy.includes(party);
}

/** A view of the run's journal. It always shows the present, so a strategy reads it through `remember`. */
export class Table {
  readonly #session: Session;
  readonly #notes: Journal;
  readonly #offers: Journal;

  /** Views a run's negotiation. */
  constructor(session: Session) {
    this.#session = session;
    this.#notes = session.notes;
    this.#offers = session.notes.at("offer");
  }

  /** The round under way. */
  get round(): number {
    return this.#notes.get<number>("round") ?? 0;
  }

  /** The parties who have not left. */
  get present(): string[] {
    return partiesOf(this.#session.config).map(({ name }) => name)
      .filter((name) => !this.#notes.at("left").get(name));
  }

  /** The fewest parties that can make an agreement. */
  get quorum(): number {
    const { config } = this.#session;
    const share = config.negotiation?.quorum ?? 0.5;
    return Math.max(2, Math.ceil(share * partiesOf(config).length - 1e-9));
  }

  /** Every offer, oldest first. */
  get offers(): Offer[] {
    const length = this.#notes.get<number>("offers") ?? 0;
    return Array.from(
      { length },
      (_, i) => this.#offers.get<Offer>(`offer_${i + 1}`)!,
    );
  }

  /** The first offer that came to bind a quorum. */
  get agreement(): Offer | undefined {
    return this.#offers.get<Offer>(this.#notes.get<string>("agreement") ?? "");
  }

  /** Grows whenever new terms are put or someone accepts. Repeating old terms is not progress. */
  get progress(): number {
    const stances = this.offers.flatMap((offer) =>
      backers(offer).map((party) => JSON.stringify([party, offer.terms]))
    );
    return new Set(stances).size;
  }

  /** Begins a round. Offers that everyone has had a turn on expire, if they are old enough. */
  open(round: number): void {
    const { run, config } = this.#session;
    const { offerTimeout = 60_000 } = config.negotiation ?? {};
    this.#notes.set("round", round);
    for (const offer of this.offers) {
      const stale = offer.round < round - 1 &&
        run.elapsed - offer.madeAt >= offerTimeout;
      if (stale && offer.status === "open") this.#close(offer, "expired", {});
    }
  }

  /** Puts terms to some parties or coalitions, or else to everyone. */
  propose(
    from: string | undefined,
    terms: unknown,
    to?: string[],
    counters?: string,
  ): Offer {
    const { run, config } = this.#session;
    const { maxOffersPerRound = 3 } = config.negotiation ?? {};
    const { round, offers } = this;
    if (from !== undefined) {
      this.#checkMayAct(from);
      const made = offers.filter((offer) =>
        offer.from === from && offer.round === round
      );
      if (made.length >= maxOffersPerRound) {
        foul(`You may make only ${maxOffersPerRound} offers in a round.`);
      }
      if (JSON.stringify(terms).length > MAX_TERMS_LENGTH) {
        foul(`Terms may have at most ${MAX_TERMS_LENGTH} characters.`);
      }
    }
    const offer: Offer = {
      id: `offer_${offers.length + 1}`,
      from,
      to: this.recipients(from, to),
      terms,
      round,
      madeAt: run.elapsed,
      status: "open",
      acceptedBy: [],
      counters,
    };
    this.#notes.set("offers", offers.length + 1);
    const kind = from === undefined
      ? "mediation"
      : counters
      ? "counter"
      : "offer";
    this.#save(offer, kind, { from, to: offer.to, terms, counters });
    return offer;
  }

  /** Ends an offer, and puts other terms to everyone whom it concerned. */
  counter(party: string, id: string, terms: unknown): Offer {
    const old = this.#awaiting(party, id);
    const { present } = this;
    const to = [...backers(old), ...old.to].filter((name) =>
      present.includes(name)
    );
    const offer = this.propose(party, terms, to, id);
    this.#offers.set(id, { ...old, status: "countered" });
    return offer;
  }

  /** Accepts an offer, which binds once all its recipients have. */
  accept(party: string, id: string): Offer {
    const offer = this.#awaiting(party, id);
    offer.acceptedBy.push(party);
    if (offer.acceptedBy.length === offer.to.length) {
      offer.status = "accepted";
      if (backers(offer).length >= this.quorum) {
        this.#notes.set("agreement", id);
      }
    }
    this.#save(offer, "accept", { agentName: party, status: offer.status });
    return offer;
  }

  /** Ends an offer. */
  reject(party: string, id: string, reason?: string): Offer {
    const offer = Object.assign(this.#awaiting(party, id), { reason });
    this.#close(offer, "rejected", { agentName: party, reason });
    return offer;
  }

  /** Takes a party away from the table, and with it the open offers that concern it. */
  leave(party: string): void {
    this.#checkMayAct(party);
    this.#notes.at("left").set(party, true);
    this.#session.reporter.event("negotiation:leave", { agentName: party });
    for (const offer of this.offers) {
      const concerned = offer.from === party || offer.to.includes(party);
      if (concerned && offer.status === "open") {
        this.#close(offer, "expired", {});
      }
    }
  }

  /** Each coalition's members. */
  coalitions(): [name: string, members: string[]][] {
    return this.#notes.at("coalition").entries<string[]>();
  }

  /** Joins a coalition, founding it if need be. */
  join(party: string, coalition: string): string[] {
    this.#checkMayAct(party);
    if (
      partiesOf(this.#session.config).some(({ name }) => name === coalition)
    ) {
      foul("A coalition cannot have a party's name.");
    }
    const all = this.#notes.at("coalition");
    const members = [...new Set(all.get<string[]>(coalition)).add(party)];
    all.set(coalition, members);
    this.#session.reporter.event("negotiation:coalition", {
      coalition,
      members,
    });
    return members;
  }

  /** The other parties that some names of parties and coalitions stand for. */
  recipients(from: string | undefined, names: string[] = []): string[] {
    const { present } = this;
    const named = new Set(
      names.flatMap((name) =>
        this.#notes.at("coalition").get<string[]>(name) ??
          (present.includes(name)
            ? name
            : foul(`The parties are: ${present.join(", ")}.`))
      ),
    );
    const to = present.filter((name) =>
      name !== from && (!names.length || named.has(name))
    );
    return to.length ? to : foul("An offer must go to another party.");
  }

  #checkMayAct(party: string): void {
    if (this.agreement) foul("An agreement has been reached. End your turn.");
    if (!this.present.includes(party)) foul("You have left the negotiation.");
  }

  #awaiting(party: string, id: string): Offer {
    this.#checkMayAct(party);
    const offer = this.#offers.get<Offer>(id);
    return offer && awaits(offer, party)
      ? offer
      : foul(`No open offer ${JSON.stringify(id)} is waiting for your answer.`);
  }

  #close(offer: Offer, status: "rejected" | "expired", data: JsonObject): void {
    offer.status = status;
    this.#save(offer, status === "rejected" ? "reject" : "expired", data);
  }

  #save(offer: Offer, event: string, data: JsonObject): void {
    this.#offers.set(offer.id, offer);
    this.#session.reporter.event(`negotiation:${event}`, {
      offerId: offer.id,
      ...data,
    });
  }
}
