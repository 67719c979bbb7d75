/**
 * Every case, by name.
 * @module
 */

import { AGENT_CASES } from "./agents.ts";
import type { Case } from "./case.ts";
import { SWARM_CASES } from "./swarms.ts";
import { THREAD_CASES } from "./threads.ts";
import { WORKFLOW_CASES } from "./workflows.ts";

/** In the order of the table. */
export const CASES: Map<string, Case> = new Map(
  [...AGENT_CASES, ...THREAD_CASES, ...WORKFLOW_CASES, ...SWARM_CASES]
    .map((each) => [each.name, each]),
);
