/**
 * One team that works under every strategy.
 * @module
 */

import { call, member } from "./cast.ts";

/**
 * A swarm whose members each take a note and pay in every real turn. Their
 * scripts keep no state, so a new process can build the same one.
 */
export function team(strategy, pay) {
  const agents = ["a", "b", "c"].map((name) =>
    member(name, ({ system, messages, tools }) => {
      if (/SCORE/.test(system)) return "SCORE: 0.5";
      const round = /round (\d)/.exec(system)?.[1];
      const steps = [
        call("append_blackboard", { section: "notes", item: name }),
        call("broadcast_message", { content: name }),
        call("pay", { to: name }),
        ...tools.includes("make_offer") && round === "1"
          ? [
            name === "a"
              ? call("make_offer", { terms: "deal" })
              : call("accept_offer", { offerId: "offer_1" }),
          ]
          : [],
      ];
      return steps[messages.filter(({ role }) => role === "tool").length] ??
        `${name}\nVOTE: yes`;
    }, { tools: [pay] })
  );
  const supervisor = member("lead", ({ messages }) => {
    const worker = agents[messages.filter(({ role }) => role === "tool").length]
      ?.name;
    return worker
      ? call("delegate_task", { worker, task: "work" })
      : "all done";
  });
  const config = {
    name: "team",
    strategy,
    agents,
    workers: agents,
    supervisor,
    stages: agents.map((agent) => ({ name: agent.name, agent })),
    debate: { rounds: 1 },
    roundRobin: { rotation: "random" },
    auction: { selection: "weighted-random" },
    blackboard: { enabled: true },
    messaging: { enabled: true },
  };
  const calls = () =>
    [supervisor, ...agents].reduce(
      (sum, { model }) => sum + model.requests.length,
      0,
    );
  return { config, calls };
}

/** For each strategy, how many payments each pause of a {@link team} holds. */
export const PAUSES = {
  hierarchical: [1, 1, 1],
  "round-robin": [1],
  pipeline: [1, 1, 1],
  consensus: [3],
  auction: [1],
  debate: [3],
  negotiation: [1, 1, 1],
};
