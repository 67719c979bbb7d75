/**
 * Stages run in order, and a gate sends poor work back.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const writer = new Agent({
  name: "writer",
  instructions: "Write a slogan.",
  model: scriptedModel(["Our bread is bread.", "Still warm at seven."]),
});
const reviewer = new Agent({
  name: "reviewer",
  instructions: 'Answer "APPROVED: <slogan>", or say what is wrong.',
  model: scriptedModel(["Too flat.", "APPROVED: Still warm at seven."]),
});

const swarm = new Swarm(new Cogitator(), {
  name: "slogans",
  strategy: "pipeline",
  stages: [{ name: "draft", agent: writer }, {
    name: "review",
    agent: reviewer,
  }],
  pipeline: {
    gates: {
      review: {
        condition: (output) => output.startsWith("APPROVED"),
        onFail: "retry-previous",
        maxRetries: 2,
      },
    },
  },
});
console.log((await swarm.run({ input: "A slogan for a bakery." })).output);
