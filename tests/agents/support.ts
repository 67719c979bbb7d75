import { Agent, Cogitator, tool } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

export const FORMATS = [
  "openai-chat",
  "openai-responses",
  "anthropic",
  "gemini",
];

/** An agent on a scripted model, and a runtime whose log the test can read. */
export function setUp(script, { format, runtime, ...config } = {}) {
  const model = scriptedModel(script, { format });
  const logged = [];
  const log = (message, fields) => logged.push({ message, ...fields });
  const cogitator = new Cogitator({
    logger: { warn: log, error: log },
    llm: { retry: { initialDelay: 1 } },
    ...runtime,
  });
  const agent = new Agent({ name: "helper", model, ...config });
  const run = (input, options) =>
    cogitator.run(agent, { input, threadId: "t", ...options });
  const stored = async () => (await cogitator.threads.get("t")).messages;
  return { model, cogitator, agent, run, stored, logged };
}

export const call = (name, args = {}) => ({
  toolCalls: [{ name, arguments: args }],
});

export const simpleTool = (name, execute, more) =>
  tool({
    name,
    description: name,
    parameters: { type: "object" },
    execute,
    ...more,
  });

/** What the model read as the latest tool result of its latest request. */
export function lastResult(model) {
  const { result, error } = model.requests.at(-1).messages.at(-1).toolResults
    .at(-1);
  return error ?? result;
}
