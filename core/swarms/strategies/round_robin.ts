/**
 * One agent answers each run.
 * @module
 */

import { digest } from "../../protocol/digest.ts";
import type { Runner } from "../../runs/runner.ts";
import type { SwarmConfig } from "../config.ts";
import { concludeWith } from "../result.ts";
import { nobodyAnswered, type Session, type Strategy } from "../session.ts";

// Kept beside the configuration, since a server makes a Swarm for each request.
const positions = new WeakMap<Runner, WeakMap<SwarmConfig, number>>();

/** See the module's description. */
export const roundRobin: Strategy = {
  async play(session) {
    const agents = session.config.agents!;
    const first = await session.consult("first", () => choose(session));
    for (let n = 0; n < agents.length; n++) {
      const index = (first + n) % agents.length;
      const agent = agents[index];
      session.announce("round-robin:assigned", {
        agentName: agent.name,
        index,
      });
      const answer = await session.turn({
        key: `try:${n}`,
        label: agent.name,
        agent,
        input: () => session.task.input,
      });
      if (answer) return concludeWith(answer);
    }
    throw nobodyAnswered();
  },
};

async function choose({ host, config, run, task }: Session): Promise<number> {
  const { rotation, stickyKey, sticky = !!stickyKey } = config.roundRobin ?? {};
  const { length } = config.agents!;
  if (sticky) {
    const key = stickyKey
      ? await stickyKey(task.input)
      : run.plan.threadId ?? run.userId;
    // A hash needs no memory, and agrees across restarts and replicas.
    if (key !== undefined) {
      return parseInt((await digest(key)).slice(0, 8), 16) % length;
    }
  }
  if (rotation === "random") return Math.floor(Math.random() * length);
  const own = positions.get(host.runner) ?? new WeakMap<SwarmConfig, number>();
  const position = own.get(config) ?? 0;
  positions.set(host.runner, own.set(config, (position + 1) % length));
  return position;
}
