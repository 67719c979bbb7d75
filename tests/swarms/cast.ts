/**
 * Scripted agents for the tests of swarms.
 * @module
 */

import { Agent, Cogitator, Swarm, tool } from "../../mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";

/** An agent with a model of its own, which is `agent.model`. */
export function member(name, script, config = {}) {
  const model = scriptedModel(script);
  return Object.assign(new Agent({ name, model, ...config }), { model });
}

/** A reply that calls one tool. */
export function call(name, args = {}) {
  return { toolCalls: [{ name, arguments: args }] };
}

/** A script that begins each turn with what `move` gives, and says `words` after any tool's result. */
export function moves(move, words = "done") {
  return (request) =>
    request.messages.at(-1).role === "tool"
      ? words
      : move(promptOf(request), request);
}

/** The last thing that a request's user said. */
export function promptOf(request) {
  return request.messages.findLast(({ role }) => role === "user").content;
}

/** What a member was asked in each request. */
export function prompts(agent) {
  return agent.model.requests.map(promptOf);
}

/** Every tool result in a member's latest request, as its model read it. */
export function results(agent, at = -1) {
  return agent.model.requests.at(at).messages
    .flatMap((message) => message.toolResults ?? [])
    .map(({ result, error }) => error ?? result);
}

/** A runtime that keeps its log in `logged`, and does not retry model calls. */
export function runtime(config = {}) {
  const logged = [];
  const log = (message, fields) => logged.push({ message, ...fields });
  const cogitator = new Cogitator({
    llm: { retry: { maxRetries: 0 } },
    logger: { warn: log, error: log },
    ...config,
  });
  return Object.assign(cogitator, { logged });
}

/** Runs a swarm once on a new runtime. The result also has its `events`. */
export async function play(config, options = {}) {
  const events = [];
  const result = await new Swarm(runtime(), { name: "team", ...config }).run({
    input: "the task",
    onEvent: (event) => events.push(event),
    ...options,
  });
  return { ...result, events };
}

/** The data of the events of one type. */
export function dataOf({ events }, type) {
  return events.filter((event) => event.type === type).map(({ data }) => data);
}

/** A tool that needs approval, and lists its calls in `paid`. */
export function payTool(config = {}) {
  const paid = [];
  return Object.assign(
    tool({
      name: "pay",
      description: "Pays.",
      parameters: { type: "object", properties: { to: { type: "string" } } },
      requiresApproval: true,
      execute: ({ to }) => `paid ${paid.push(to) && to}`,
      ...config,
    }),
    { paid },
  );
}

/** A reply that is held back until `release()`. `reached` resolves when it is asked for. */
export function held(words = "late") {
  const reached = Promise.withResolvers();
  const released = Promise.withResolvers();
  return {
    reached: reached.promise,
    release: released.resolve,
    reply(request) {
      reached.resolve(request);
      return {
        text: (async function* () {
          await released.promise;
          yield words;
        })(),
      };
    },
  };
}
