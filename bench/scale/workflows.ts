/**
 * Large graphs. Through the library, building the graph is measured too;
 * through a server, each step is checkpointed.
 * @module
 */

import assert from "node:assert/strict";
import { type Agent, agentNode, WorkflowBuilder } from "../../mod.ts";
import { type Case, times } from "./case.ts";

type State = { output: number } & Record<string, unknown>;
type Draw = (graph: WorkflowBuilder<State>, n: number, agent: Agent) => void;

const count = ({ state }: { state: State }) => ({
  state: { output: state.output + 1 },
});
const after = (i: number) => ({ after: i ? [`n${i - 1}`] : [] });

/** A case whose graph counts to `n`. */
function graph(
  name: string,
  title: string,
  small: number,
  via: string[],
  draw: Draw,
): Case {
  return {
    name,
    title,
    small,
    via,
    serve: (n, member) => ({
      workflow() {
        const builder = new WorkflowBuilder<State>("it", {
          maxIterations: n + 1,
        })
          .initialState({ output: 0 });
        draw(builder, n, member("member"));
        return builder.build();
      },
    }),
    act: async (n, { run }) => assert.equal(await run(), `${n}`),
  };
}

const BOTH = ["library", "sse"];

/** The cases. */
export const WORKFLOW_CASES: Case[] = [
  graph("chain", "A chain of N nodes", 100, [
    ...[...BOTH, "json", "websocket", "fetch", "sse+sqlite"],
  ], (graph, n) => times(n, (i) => graph.addNode(`n${i}`, count, after(i)))),
  graph("keys", "N nodes that each add a state key", 500, BOTH, (graph, n) => {
    times(n, (i) =>
      graph.addNode(`n${i}`, ({ state }) => ({
        state: { [`k${i}`]: i, output: state.output + 1 },
      }), after(i)));
  }),
  graph("fan", "A fan-out to N nodes, and a join", 500, BOTH, (graph, n) => {
    const names = times(n, (i) => `n${i}`);
    graph.addConditional("start", () => names);
    for (const name of names) {
      graph.addNode(name, ({ state }) => ({
        state: { [name]: state.output },
        output: 1,
      }), { after: "start" });
    }
    graph.addNode("join", ({ input }) => ({
      state: { output: (input as number[]).length },
    }), { after: names });
  }),
  graph("back", "N stages that can each step back", 500, BOTH, (graph, n) => {
    times(n, (i) => {
      graph.addNode(`work${i}`, count, after(i)).addLoop(`n${i}`, {
        after: `work${i}`,
        condition: () => false,
        back: `work${Math.max(i - 1, 0)}`,
        exit: i < n - 1 ? `work${i + 1}` : undefined,
      });
    });
    graph.entryPoint("work0");
  }),
  graph(
    "router",
    "A router that visits each of N nodes",
    500,
    BOTH,
    (graph, n) => {
      const names = times(n, (i) => `n${i}`);
      graph.addNode("start", () => {})
        .addConditional("router", ({ output }) => names[output] ?? [], {
          after: ["start", ...names],
        });
      for (const name of names) graph.addNode(name, count, { after: "router" });
    },
  ),
  graph("map", "A map of N items into a sum", 500, BOTH, (graph, n) => {
    graph.reducer("output", (sum, more) => sum + more)
      .addMap("map", ({ input }) => ({ state: { output: 1 }, output: input }), {
        over: () => times(n, (i) => i),
        into: "list",
      });
  }),
  graph(
    "loop",
    "An agent node looped N times",
    100,
    BOTH,
    (graph, n, agent) => {
      graph.addNode("n0", agentNode(agent, { inputMapper: () => "Go." }))
        .addNode("n1", count, after(1))
        .addLoop("again", {
          ...after(2),
          condition: ({ output }) => output < n,
          back: "n0",
        });
    },
  ),
];
