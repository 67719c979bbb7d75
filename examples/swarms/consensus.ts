/**
 * Agents vote until they all agree.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const voter = (name: string, ...replies: string[]): Agent =>
  new Agent({ name, model: scriptedModel(replies) });

const swarm = new Swarm(new Cogitator(), {
  name: "release",
  strategy: "consensus",
  agents: [
    voter("qa", "The tests pass.\nVOTE: ship", "VOTE: ship"),
    voter(
      "security",
      "Has it been tested?\nVOTE: hold",
      "QA says so.\nVOTE: ship",
    ),
  ],
  consensus: { resolution: "unanimous" },
});
console.log((await swarm.run({ input: "Ship or hold version 2?" })).output);
