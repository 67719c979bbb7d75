/**
 * Every strategy, by name.
 * @module
 */

import type { SwarmStrategy } from "../config.ts";
import type { Strategy } from "../session.ts";
import { auction } from "./auction.ts";
import { consensus } from "./consensus.ts";
import { debate } from "./debate.ts";
import { hierarchical } from "./hierarchical.ts";
import { negotiation } from "./negotiation.ts";
import { pipeline } from "./pipeline.ts";
import { roundRobin } from "./round_robin.ts";

/** See the module's description. */
export const STRATEGIES: Record<SwarmStrategy, Strategy> = {
  hierarchical,
  "round-robin": roundRobin,
  pipeline,
  consensus,
  auction,
  debate,
  negotiation,
};
