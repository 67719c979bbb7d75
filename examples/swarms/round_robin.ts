/**
 * Each request goes to the next agent.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const agents = ["north", "south"].map((name) =>
  new Agent({ name, model: scriptedModel(() => `The ${name} desk will help.`) })
);

const swarm = new Swarm(new Cogitator(), {
  name: "helpdesk",
  strategy: "round-robin",
  agents,
});
for (const input of ["My order is late.", "I need a receipt.", "Hello?"]) {
  console.log((await swarm.run({ input })).output);
}
