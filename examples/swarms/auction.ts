/**
 * Agents rate themselves, and the best placed does the task.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const swarm = new Swarm(new Cogitator(), {
  name: "specialists",
  strategy: "auction",
  agents: [
    new Agent({ name: "designer", model: scriptedModel(["SCORE: 0.2"]) }),
    new Agent({
      name: "dba",
      model: scriptedModel(["SCORE: 0.9", "Add an index on user_id."]),
    }),
  ],
  agentMetadata: {
    designer: { expertise: ["CSS"] },
    dba: { expertise: ["SQL"] },
  },
});
const { auctionWinner, output } = await swarm.run({
  input: "Why is this query slow?",
});
console.log(`${auctionWinner}: ${output}`);
