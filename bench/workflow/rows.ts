/**
 * The workflow rows.
 * @module
 */

import { cpuRow, growthRow } from "../harness/cpu_row.ts";
import { OURS, type Row } from "../harness/row.ts";

const worker = import.meta.resolve("./worker.ts");
const ours = { [OURS]: "cognikit" };
const NODES = 50;

/** The rows. */
export const WORKFLOW_ROWS: Row[] = [false, true].flatMap((checkpoints) => {
  const name = `workflow/${checkpoints ? "checkpoints" : "plain"}`;
  const kind = checkpoints ? "in-memory checkpoints" : "plain";
  return [
    cpuRow({
      name: `${name}/step`,
      title: `Workflow step, ${kind}`,
      unit: "µs",
      target: { times: checkpoints ? 4 : 10 },
    }, {
      worker,
      contenders: { ...ours, Mastra: "mastra", LangGraph: "langgraph" },
      job: { nodes: NODES, checkpoints },
      convert: (microseconds) => microseconds / NODES,
      warmUpMs: 1_500,
    }),
    growthRow(
      { name: `${name}/growth`, title: `10,000 nodes against 1,000, ${kind}` },
      { worker, contenders: ours },
      [{ nodes: 1_000, checkpoints }, { nodes: 10_000, checkpoints }],
    ),
  ];
});
