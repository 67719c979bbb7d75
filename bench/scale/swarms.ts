/**
 * Each strategy, with more members.
 * @module
 */

import assert from "node:assert/strict";
import type { Agent } from "../../mod.ts";
import { words } from "./agents.ts";
import { type Case, type Served, times } from "./case.ts";
import { calls, resultsIn, says } from "./model.ts";

const SPEECH = words(60).join("");

function team(
  strategy: NonNullable<Served["swarm"]>["strategy"],
  config: (agents: Agent[], chief: Agent) => object,
  rest: Partial<Case> = {},
): Case {
  let turns = 0;
  const reply = rest.reply ?? (() => says([SPEECH, "\nSCORE: 1\nVOTE: ship"]));
  return {
    name: strategy,
    title: `A swarm of N agents: ${strategy}`,
    small: 10,
    via: ["library"],
    serve: (n, member) => ({
      swarm: {
        strategy,
        ...config(times(n, (i) => member(`a${i}`)), member("chief")),
      },
    }),
    async act(n, { run }) {
      turns = 0;
      assert.match(await run(), /ship/);
      assert(turns >= n, `Only ${turns} agents spoke.`);
    },
    ...rest,
    reply: (n, prompt) => (turns++, reply(n, prompt)),
  };
}

/** The cases. */
export const SWARM_CASES: Case[] = [
  team("consensus", (agents) => ({ agents }), {
    via: ["library", "json", "sse", "websocket", "fetch", "sse+sqlite"],
  }),
  team("pipeline", (agents) => ({
    stages: agents.map((agent) => ({ name: agent.name, agent })),
  })),
  team("auction", (agents) => ({ agents })),
  team("hierarchical", (workers, supervisor) => ({ workers, supervisor }), {
    reply: (n, prompt) =>
      prompt.tools?.some((it) => it.function.name === "delegate_task") &&
        !resultsIn(prompt).length
        ? calls(
          times(n, (i) => ["delegate_task", { worker: `a${i}`, task: SPEECH }]),
        )
        : says([SPEECH, "ship"]),
  }),
  // Each agent reads what all the others have said.
  team("debate", (agents, moderator) => ({
    agents,
    moderator,
    debate: { rounds: 2 },
  }), { needs: 100 }),
  team("negotiation", (agents) => ({ agents }), {
    reply(_, prompt) {
      if (resultsIn(prompt).length) return says(["Done."]);
      const offerId = /offer[-_]\w+/.exec(JSON.stringify(prompt.messages))?.[0];
      return calls([
        offerId
          ? ["accept_offer", { offerId }]
          : ["make_offer", { terms: "ship" }],
      ]);
    },
  }),
  {
    name: "blackboard",
    title: "N appends to a blackboard that keeps history",
    small: 100,
    via: ["sse"],
    serve: (_, member) => ({
      swarm: {
        strategy: "round-robin",
        agents: [member("scribe")],
        blackboard: { enabled: true, trackHistory: true },
      },
    }),
    reply: (n, prompt) =>
      resultsIn(prompt).length
        ? says([`${JSON.parse(resultsIn(prompt)[n] as string).data.length}`])
        : calls([
          ...times(
            n,
            (): [
              string,
              object,
            ] => ["append_blackboard", {
              section: "notes",
              item: words(8).join(""),
            }],
          ),
          ["read_blackboard", { section: "notes" }],
        ]),
    act: async (n, { run }) => assert.equal(await run(), `${n}`),
  },
];
