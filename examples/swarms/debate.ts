/**
 * Two sides argue, and a moderator concludes.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const speaker = (name: string, ...speeches: string[]): Agent =>
  new Agent({ name, model: scriptedModel(speeches) });

const swarm = new Swarm(new Cogitator(), {
  name: "rewrite",
  strategy: "debate",
  agents: [
    speaker(
      "pro",
      "The old code slows us down.",
      "Then we start with billing.",
    ),
    speaker("con", "A rewrite stops all features.", "One module I can accept."),
  ],
  moderator: speaker(
    "chair",
    "Rewrite billing first, then decide on the rest.",
  ),
  agentMetadata: { pro: { role: "advocate" }, con: { role: "critic" } },
  debate: { rounds: 2 },
});
const { debateTranscript = [], output } = await swarm.run({
  input: "Should we rewrite the app?",
});
for (const { agentName, content } of debateTranscript) {
  console.log(`${agentName}: ${content}`);
}
console.log(output);
