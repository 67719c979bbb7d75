/**
 * An agent's settings for one run, and finding the agents and tools within one.
 * @module
 */

import type { ToolDefinition } from "../protocol/request.ts";
import { checkKeys } from "../runs/check.ts";
import type { Scope } from "../runs/run.ts";
import type { Wait } from "../runs/waits.ts";
import {
  Agent,
  type AgentSettings,
  type AnyAgent,
  indexTools,
  SETTINGS,
  toolName,
} from "./agent.ts";
import type {
  AgentHost,
  ModelAccess,
  ModelEndpoint,
  ModelRef,
} from "./host.ts";
import { type AnyTool, tool } from "./tool.ts";

/** What a workflow or a swarm adds to an agent for one task. */
export interface Extras {
  /** Beside the agent's own. */
  tools?: readonly AnyTool[];
  /** After the agent's own. */
  instructions?: string;
  /** In place of the agent's own. */
  maxTokens?: number;
}

/** An agent, ready to run. */
export interface Setup {
  /** As it was defined. */
  agent: AnyAgent;
  /** The system prompt. */
  instructions: string | undefined;
  /** The model, then its fallbacks. */
  models: ModelEndpoint[];
  /** By name. */
  tools: Map<string, AnyTool>;
  /** The same, as the model is told of them. */
  definitions: ToolDefinition[];
  /** The most tokens in one reply. */
  maxTokens: number | undefined;
}

/**
 * Everything that a run may run, so that a waiting call's tool can be found.
 * @internal
 */
export type Parts = readonly (AnyAgent | AnyTool)[];

/** Whose settings to ask an agent's `configure` for. */
export type Tenant = { userId?: string; scope: unknown; deps: unknown };

type Settings = AgentSettings<never> & Pick<ModelAccess, "keyFor">;

async function settingsOf(
  agent: AnyAgent,
  { userId, scope, deps }: Tenant,
): Promise<Settings> {
  const { config } = agent;
  if (!config.configure) return config;
  const own = await config.configure({ userId, scope, deps: deps as never });
  checkKeys(own ?? {}, SETTINGS, `The configure() result of "${agent.name}"`);
  return {
    instructions: own?.instructions ?? config.instructions,
    model: own?.model ?? config.model,
    tools: own?.tools ?? config.tools,
    apiKey: own?.apiKey ?? config.apiKey,
    // The agent's own key must not follow a tenant's model to another provider.
    keyFor: own?.apiKey ? undefined : [config.model].flat()[0],
  };
}

/** Settles an agent's settings for the run. The run's deps must be loaded. */
export async function setUp(
  host: AgentHost,
  { run, stopper }: Scope,
  agent: AnyAgent,
  extras: Extras = {},
): Promise<Setup> {
  const { instructions, model, tools = [], apiKey, keyFor }: Settings =
    agent.config.configure
      ? await stopper.race(settingsOf(agent, run))
      : agent.config;
  const all = [...tools, ...extras.tools ?? [], ...agent.handoffs.map(handoff)];
  return {
    agent,
    instructions: [instructions, extras.instructions].filter(Boolean)
      .join("\n\n") || undefined,
    models: host.resolveModels(
      Array.isArray(model) ? model : [model as ModelRef | undefined],
      { provider: agent.config.provider, apiKey, keyFor },
    ),
    tools: indexTools(all, agent.name),
    definitions: all.map((each) => each.toJSON()),
    maxTokens: extras.maxTokens ?? agent.config.maxTokens,
  };
}

const handoffTools = new WeakMap<AnyAgent, AnyTool>();

/** The tool that hands a run to `agent`. The loop sees that it was called. */
export function handoff(agent: AnyAgent): AnyTool {
  const made = handoffTools.get(agent) ?? tool({
    name: toolName(`transfer_to_${agent.name}`),
    description: `Hands the conversation to ${agent.name}. ${
      agent.description ?? ""
    }`.trim(),
    idempotent: true,
    execute: () => `${agent.name} answers from here on.`,
  });
  handoffTools.set(agent, made);
  return made;
}

/** Finds an agent by name among `root` and those that it can hand over to. */
export function findHandoff(
  root: AnyAgent,
  name: string,
): AnyAgent | undefined {
  const reached = new Set([root]);
  for (const agent of reached) {
    if (agent.name === name) return agent;
    for (const next of agent.handoffs) reached.add(next);
  }
}

/**
 * Finds the tools that an approval may be about: one, unless different agents
 * share a name.
 * @param tenant Called only if some agent has `configure`.
 */
export async function findTools(
  parts: Parts,
  { agent: agentName, approval }: Wait,
  tenant: () => Tenant | Promise<Tenant>,
): Promise<AnyTool[]> {
  const found = new Set<AnyTool>();
  const reached = new Set(parts);
  for (const part of reached) {
    const isAgent = part instanceof Agent;
    const tools = !isAgent
      ? [part]
      : part.config.configure
      ? (await settingsOf(part, await tenant())).tools ?? []
      : part.tools;
    for (const each of tools) {
      const owner = isAgent ? part.name : undefined;
      if (owner === agentName && each.name === approval!.toolName) {
        found.add(each);
      }
      each.agents?.forEach((next) => reached.add(next));
    }
    if (isAgent) part.handoffs.forEach((next) => reached.add(next));
  }
  return [...found];
}
