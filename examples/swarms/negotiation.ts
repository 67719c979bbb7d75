/**
 * A buyer and a seller trade offers until one is accepted.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const buyer = new Agent({
  name: "buyer",
  instructions: "Pay at most 90.",
  model: scriptedModel([
    {
      toolCalls: [{ name: "make_offer", arguments: { terms: { price: 60 } } }],
    },
    "I offer 60.",
    {
      toolCalls: [{ name: "accept_offer", arguments: { offerId: "offer_2" } }],
    },
    "Agreed.",
  ]),
});
const seller = new Agent({
  name: "seller",
  instructions: "Take at least 75.",
  model: scriptedModel([
    {
      toolCalls: [{
        name: "counter_offer",
        arguments: { offerId: "offer_1", terms: { price: 80 } },
      }],
    },
    "I can do 80.",
  ]),
});

const swarm = new Swarm(new Cogitator(), {
  name: "market",
  strategy: "negotiation",
  agents: [buyer, seller],
});
console.log(
  (await swarm.run({ input: "Agree on a price for the bicycle." })).output,
);
