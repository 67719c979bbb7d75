/**
 * Our side of the workflow rows.
 * @module
 */

import {
  Cogitator,
  InMemoryCheckpointStore,
  WorkflowBuilder,
  WorkflowExecutor,
} from "@cognikit/core";
import type { Build } from "./chain.ts";

/** Builds the chain. */
export const build: Build = ({ nodes, checkpoints }) => {
  const builder = new WorkflowBuilder<{ count: number }>("chain")
    .initialState({ count: 0 });
  for (let i = 0; i < nodes; i++) {
    builder.addNode(
      `n${i}`,
      ({ state }) => Promise.resolve({ state: { count: state.count + 1 } }),
      { after: i ? [`n${i - 1}`] : [] },
    );
  }
  const workflow = builder.build();
  const store = checkpoints ? new InMemoryCheckpointStore() : undefined;
  const executor = new WorkflowExecutor(new Cogitator(), store);
  const options = { checkpoint: checkpoints, maxIterations: nodes };
  return async () => {
    const { state, error } = await executor.execute(workflow, {}, options);
    if (error) throw error;
    return state.count;
  };
};
