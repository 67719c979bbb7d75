/**
 * A supervisor delegates to workers, and answers.
 * The models are scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import { Agent, Cogitator, Swarm } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

const editor = new Agent({
  name: "editor",
  instructions: "Have claims researched before you publish them.",
  model: scriptedModel([
    {
      toolCalls: [{
        name: "delegate_task",
        arguments: { worker: "researcher", task: "How long is the Nile?" },
      }],
    },
    "The Nile runs about 6,650 km.",
  ]),
});
const researcher = new Agent({
  name: "researcher",
  description: "Looks facts up.",
  model: scriptedModel(["About 6,650 km."]),
});

const swarm = new Swarm(new Cogitator(), {
  name: "newsroom",
  strategy: "hierarchical",
  supervisor: editor,
  workers: [researcher],
});
const { output, agentResults } = await swarm.run({
  input: "Write one line on the Nile.",
});
console.log(`researcher: ${agentResults.get("researcher")?.output}`);
console.log(output);
