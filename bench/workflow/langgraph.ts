/**
 * LangGraph's graphs.
 * @module
 */

import { randomUUID } from "node:crypto";
import {
  Annotation,
  MemorySaver,
  START,
  StateGraph,
} from "@langchain/langgraph";
import type { Build } from "./chain.ts";

/** Builds the chain. */
export const build: Build = ({ nodes, checkpoints }) => {
  const add = ({ count }: { count: number }) =>
    Promise.resolve({ count: count + 1 });
  const graph = new StateGraph(Annotation.Root({ count: Annotation<number> }))
    .addSequence(Array.from({ length: nodes }, (_, i) => [`n${i}`, add]))
    .addEdge(START, "n0")
    .compile({ checkpointer: checkpoints ? new MemorySaver() : undefined });
  return async () => {
    const { count } = await graph.invoke({ count: 0 }, {
      recursionLimit: nodes + 1,
      configurable: checkpoints ? { thread_id: randomUUID() } : {},
    });
    return count;
  };
};
