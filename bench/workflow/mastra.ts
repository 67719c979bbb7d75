/**
 * Mastra's workflows.
 * @module
 */

import { Mastra } from "@mastra/core";
import { InMemoryStore } from "@mastra/core/storage";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { z } from "zod";
import type { Build } from "./chain.ts";

/** Builds the chain. */
export const build: Build = ({ nodes, checkpoints }) => {
  const schema = z.object({ count: z.number() });
  const schemas = { inputSchema: schema, outputSchema: schema };
  // The others check no schema between steps.
  const options = { validateInputs: false };
  const chain = createWorkflow({ id: "chain", ...schemas, options });
  for (let i = 0; i < nodes; i++) {
    chain.then(createStep({
      id: `n${i}`,
      ...schemas,
      execute: ({ inputData }) =>
        Promise.resolve({ count: inputData.count + 1 }),
    }));
  }
  chain.commit();
  if (checkpoints) {
    new Mastra({ workflows: { chain }, storage: new InMemoryStore() });
  }
  return async () => {
    const run = await chain.createRun();
    const outcome = await run.start({ inputData: { count: 0 } });
    return outcome.status === "success" ? outcome.result.count : NaN;
  };
};
