/**
 * The moves of a party to a negotiation.
 * @module
 */

import type { Quotation } from "../quote.ts";
import type { ToolSpec } from "../tool_spec.ts";
import { awaits, type Offer, Table } from "./negotiation_table.ts";

const offerId = { type: "string" };
const terms = {
  description: "What you propose: text, or an object of named terms.",
};

/** How many offers a party is shown: the most accepted of those that wait for it, then the latest. */
const SHOWN = 30;

/** The offers that concern a party. It sees no others. */
export function offersFor(table: Table, party: string): Offer[] {
  const own = table.offers.filter(({ from, to }) =>
    from === party || to.includes(party)
  );
  const waiting = own.filter((offer) => awaits(offer, party))
    .sort((a, b) => a.acceptedBy.length - b.acceptedBy.length);
  return [...own.filter((offer) => !awaits(offer, party)), ...waiting].slice(
    -SHOWN,
  );
}

/** An offer as a model reads it. */
export function describe(
  { id, from, to, terms, status, acceptedBy, reason }: Offer,
): Quotation {
  const accepted = `${acceptedBy.length} of ${to.length}`;
  return {
    from: from ?? "mediator",
    text: JSON.stringify({ offerId: id, status, accepted, terms, reason }),
  };
}

function receipt({ id, status }: Offer): object {
  return { offerId: id, status };
}

const make: ToolSpec<{ terms: unknown; to?: string[] }> = {
  name: "make_offer",
  description: "Proposes terms. They bind once every recipient has accepted.",
  required: { terms },
  optional: {
    to: {
      type: "array",
      items: { type: "string" },
      description: "Parties or coalitions. By default, everyone.",
    },
  },
  changes: "run",
  act: ({ session, name }, { terms, to }) =>
    receipt(new Table(session).propose(name, terms, to)),
};

const counter: ToolSpec<{ offerId: string; terms: unknown }> = {
  name: "counter_offer",
  description:
    "Turns an offer down and proposes other terms to the same parties.",
  required: { offerId, terms },
  changes: "run",
  act: ({ session, name }, { offerId, terms }) =>
    receipt(new Table(session).counter(name, offerId, terms)),
};

const accept: ToolSpec<{ offerId: string }> = {
  name: "accept_offer",
  description: "Accepts an offer that was made to you.",
  required: { offerId },
  changes: "run",
  act: ({ session, name }, { offerId }) =>
    receipt(new Table(session).accept(name, offerId)),
};

const reject: ToolSpec<{ offerId: string; reason?: string }> = {
  name: "reject_offer",
  description: "Turns down an offer that was made to you.",
  required: { offerId },
  optional: { reason: { type: "string", maxLength: 1_000 } },
  changes: "run",
  act: ({ session, name }, { offerId, reason }) =>
    receipt(new Table(session).reject(name, offerId, reason)),
};

const status: ToolSpec = {
  name: "get_negotiation_status",
  description:
    "Shows the round, the parties, the coalitions and the offers that concern you.",
  act({ session, name }) {
    const table = new Table(session);
    return {
      round: table.round,
      parties: table.present,
      quorum: table.quorum,
      coalitions: Object.fromEntries(table.coalitions()),
      offers: offersFor(table, name).map(({ madeAt: _, ...offer }) => offer),
    };
  },
};

const join: ToolSpec<{ coalition: string }> = {
  name: "join_coalition",
  description:
    "Joins or founds a named group of parties, to which offers can be addressed.",
  required: { coalition: { type: "string", minLength: 1, maxLength: 100 } },
  changes: "run",
  act: ({ session, name }, { coalition }) => ({
    members: new Table(session).join(name, coalition),
  }),
};

const leave: ToolSpec = {
  name: "leave_negotiation",
  description: "Walks away for good.",
  changes: "run",
  act({ session, name }) {
    new Table(session).leave(name);
    return "You have left.";
  },
};

/** Given to each party. */
export const NEGOTIATION_TOOLS: readonly ToolSpec[] = [
  make,
  counter,
  accept,
  reject,
  status,
  join,
  leave,
];
