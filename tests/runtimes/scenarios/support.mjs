// The scenarios run in browsers and on workerd too, so they have no node:assert.

import { Agent, Cogitator, tool } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";

export function same(actual, expected) {
  const [got, wanted] = [actual, expected].map((it) => JSON.stringify(it));
  if (got !== wanted) throw new Error(`Expected ${wanted}, and got ${got}`);
}

export const ANSWER = 'Oslo: {"celsius":3}';

/** The options of a server whose one agent must call a tool to give {@link ANSWER}. */
export function weatherService(config) {
  const model = scriptedModel(({ messages }) => {
    const result = messages.at(-1).toolResults?.[0].result;
    return result
      ? { text: ["Oslo: ", result] }
      : { toolCalls: [{ name: "forecast", arguments: { city: "Oslo" } }] };
  });
  const forecast = tool({
    name: "forecast",
    description: "Gives a city's temperature.",
    parameters: { type: "object", properties: { city: { type: "string" } } },
    execute: ({ city }) => ({ celsius: city === "Oslo" ? 3 : 20 }),
  });
  const weather = new Agent({
    name: "weather",
    model,
    instructions: "Use the tool.",
    tools: [forecast],
  });
  return { cogitator: new Cogitator(config), agents: { weather } };
}
