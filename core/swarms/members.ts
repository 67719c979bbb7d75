/**
 * Who is in a swarm.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import type { AgentMetadata, PipelineStage, SwarmConfig } from "./config.ts";

/** A pipeline's stages, wherever they were given. */
export function stagesOf(config: SwarmConfig): readonly PipelineStage[] {
  return config.pipeline?.stages ?? config.stages ?? [];
}

/** Every agent of a swarm, once. */
export function membersOf(config: SwarmConfig): AnyAgent[] {
  const { supervisor, workers = [], agents = [], moderator, router } = config;
  const staged = stagesOf(config).map((stage) => stage.agent);
  const all = [supervisor, ...workers, ...agents, moderator, router, ...staged];
  return [...new Set(all.flatMap((agent) => agent ?? []))];
}

/** Those of `agents` who take a side, which a moderator does not. */
export function partiesOf({ agents = [], moderator }: SwarmConfig): AnyAgent[] {
  return agents.filter((agent) => agent !== moderator);
}

/** Looks a name up in a record from the app. An agent may be called `constructor`. */
export function entryOf<T>(
  record: Record<string, T> | undefined,
  name: string,
): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}

/** What the configuration says of a member. */
export function metadataOf(config: SwarmConfig, name: string): AgentMetadata {
  return entryOf(config.agentMetadata, name) ?? {};
}
