/**
 * The task that every agent is given.
 * @module
 */

/** The one tool, the call that the model makes, and what it must get back. */
export const WEATHER = {
  instructions: "You are a helpful assistant.",
  question: "What is the weather in Paris?",
  name: "get_weather",
  description: "Gives the weather in a city.",
  args: { city: "Paris" },
  forecast: "Sunny in Paris",
  execute: ({ city }: { city: string }): Promise<{ forecast: string }> =>
    Promise.resolve({ forecast: `Sunny in ${city}` }),
};
