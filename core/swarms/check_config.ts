/**
 * Refuses a swarm that could not run, before anybody asks it to.
 * @module
 */

import { isObject, isTooDeep } from "../protocol/json.ts";
import {
  callback,
  flag,
  listOf,
  number,
  oneOf,
  recordOf,
  refuse,
  type Rule,
  rule,
  shape,
} from "../runs/rules.ts";
import { Blackboard } from "./blackboard.ts";
import type { SwarmConfig } from "./config.ts";
import { entryOf, membersOf, partiesOf, stagesOf } from "./members.ts";
import { STRATEGIES } from "./strategies/mod.ts";
import { sharedTools } from "./tools.ts";

// Names become parts of journal keys, whose length a store limits.
const MAX_NAME_LENGTH = 100;

let outline: Rule | undefined;

/**
 * Checks a whole configuration.
 * @param path What messages call it, such as `swarms.research`.
 * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming the key.
 */
export function checkSwarmConfig(config: SwarmConfig, path: string): void {
  (outline ??= makeOutline())(config, path);
  const at = (key: string, fault: string): never =>
    refuse(`${path}.${key}`, fault);
  checkMembers(config, at);
  checkStrategy(config, at);
  if (config.strategy === "pipeline") checkPipeline(config, at);
  try {
    Blackboard.check(config.blackboard);
  } catch (error) {
    at("blackboard.sections", `cannot be used: ${(error as Error).message}`);
  }
}

/** Checks the swarms that a server exposes, by the names that it gives them. */
export function checkSwarms(swarms: Record<string, SwarmConfig> = {}): void {
  for (const [name, config] of Object.entries(swarms)) {
    checkSwarmConfig(config, `swarms.${name}`);
  }
}

type Refuse = (key: string, fault: string) => never;

function makeOutline(): Rule {
  const isName = (value: unknown): boolean =>
    typeof value === "string" && value.trim() !== "" &&
    value.length <= MAX_NAME_LENGTH;
  const name = rule(`a name of 1 to ${MAX_NAME_LENGTH} characters`, isName);
  const text = rule("a string", (value) => typeof value === "string");
  const positive = number("a positive number", (n) => n > 0);
  const amount = number("a number from 0 up", (n) => n >= 0 && n < Infinity);
  const share = number("above 0 and at most 1", (n) => n > 0 && n <= 1);
  const whole = (min: number, max = Infinity): Rule =>
    number(
      `a whole number from ${min} ${max < Infinity ? `to ${max}` : "up"}`,
      (n) => Number.isInteger(n) && n >= min && n <= max,
    );
  const count = whole(1);
  const agent = rule(
    `an Agent whose name has at most ${MAX_NAME_LENGTH} characters`,
    (value) =>
      isObject(value) && typeof value.clone === "function" &&
      isName(value.name),
  );
  const stages = listOf(shape({ name, agent, gate: flag }, "name", "agent"));
  const onFail = rule(
    "abort, skip, retry-previous or goto:<stage>",
    (value) => /^(abort|skip|retry-previous|goto:.+)$/.test(value as string),
  );
  const fields = {
    name,
    strategy: oneOf(...Object.keys(STRATEGIES)),
    supervisor: agent,
    workers: listOf(agent),
    agents: listOf(agent),
    stages,
    moderator: agent,
    router: agent,
    agentMetadata: recordOf(
      shape({ role: text, expertise: listOf(text), weight: amount }),
    ),
    hierarchical: shape({
      maxDelegationDepth: whole(1, 5),
      workerCommunication: flag,
      routeThrough: oneOf("supervisor", "direct"),
      visibility: oneOf("full", "summary", "none"),
    }),
    roundRobin: shape({
      rotation: oneOf("sequential", "random"),
      sticky: flag,
      stickyKey: callback,
    }),
    pipeline: shape({
      stages,
      stageInput: callback,
      gates: recordOf(
        shape(
          { condition: callback, onFail, maxRetries: whole(0) },
          "condition",
        ),
      ),
    }),
    consensus: shape({
      threshold: share,
      maxRounds: count,
      resolution: oneOf("majority", "unanimous", "weighted"),
      onNoConsensus: oneOf("fail", "escalate", "supervisor-decides"),
      weights: recordOf(amount),
    }),
    auction: shape({
      bidding: oneOf("capability-match", "custom"),
      bidFunction: callback,
      selection: oneOf("highest-bid", "weighted-random"),
      minBid: amount,
    }),
    debate: shape({
      rounds: count,
      format: oneOf("structured", "freeform"),
      maxTokensPerTurn: count,
    }),
    negotiation: shape({
      maxRounds: count,
      maxOffersPerRound: count,
      offerTimeout: positive,
      turnTimeout: positive,
      quorum: share,
      turnOrder: oneOf("round-robin", "priority", "dynamic"),
      onDeadlock: oneOf(
        "escalate",
        "fail",
        "supervisor-decides",
        "majority-rules",
        "arbitrate",
      ),
    }),
    messaging: shape({
      enabled: flag,
      protocol: oneOf("direct", "broadcast", "pub-sub"),
      maxMessageLength: count,
      maxMessagesPerTurn: count,
      maxTotalMessages: count,
    }, "enabled"),
    blackboard: shape({
      enabled: flag,
      sections: recordOf(rule("JSON", (value) => !isTooDeep(value))),
      trackHistory: flag,
      maxSize: count,
    }, "enabled"),
    resources: shape({
      maxConcurrency: count,
      maxTurns: count,
      tokenBudget: positive,
      costLimit: positive,
      timeout: positive,
      perAgent: shape({
        maxIterations: count,
        maxTokens: count,
        timeout: positive,
      }),
    }),
    errorHandling: shape({
      onAgentFailure: oneOf("abort", "retry", "skip", "failover"),
      retry: shape({
        maxRetries: whole(0),
        backoff: oneOf("constant", "linear", "exponential"),
        initialDelay: amount,
        maxDelay: amount,
      }),
      failover: recordOf(text),
      partialResults: flag,
    }),
    distributed: shape({
      enabled: flag,
      queue: rule(
        "a queue with a runSwarm method, or a queue's name",
        (value) =>
          typeof value === "string" ||
          typeof Object(value).runSwarm === "function",
      ),
      redis: rule("an object", isObject),
      cleanupAfter: amount,
    }, "enabled"),
  };
  return shape(fields, "name", "strategy");
}

function checkMembers(config: SwarmConfig, at: Refuse): void {
  const members = membersOf(config);
  const { tools: own = [] } = STRATEGIES[config.strategy];
  const added = new Set(
    [...sharedTools(config), ...own].map(({ name }) => name),
  );
  const names = new Set<string>();
  for (const { name, tools } of members) {
    if (names.has(name)) at("agents", `has two agents named "${name}"`);
    names.add(name);
    const clash = tools.find((tool) => added.has(tool.name));
    if (!clash) continue;
    at(
      "agents",
      `has "${name}", whose tool "${clash.name}" has the name of one that the swarm adds`,
    );
  }
  for (const key of ["agents", "workers"] as const) {
    const listed = config[key] ?? [];
    if (new Set(listed).size < listed.length) at(key, "lists an agent twice");
  }
  const { onAgentFailure, failover = {} } = config.errorHandling ?? {};
  const mentions = {
    agentMetadata: Object.keys(config.agentMetadata ?? {}),
    "consensus.weights": Object.keys(config.consensus?.weights ?? {}),
    "errorHandling.failover": Object.entries(failover).flat(),
  };
  for (const [key, mentioned] of Object.entries(mentions)) {
    const stranger = mentioned.find((name) => !names.has(name));
    if (stranger === undefined) continue;
    at(key, `names "${stranger}", which is not one of the swarm's agents`);
  }
  if (onAgentFailure === "failover" && Object.keys(failover).length === 0) {
    at("errorHandling.failover", "must say who stands in for whom");
  }
}

function checkStrategy(config: SwarmConfig, at: Refuse): void {
  const { strategy, supervisor, workers = [], agents = [], auction } = config;
  const needs = (key: string, has: number, least: number): void => {
    if (has >= least) return;
    at(key, `must have at least ${least} for the ${strategy} strategy`);
  };
  if (strategy === "hierarchical") {
    if (!supervisor) at("supervisor", "is needed by the hierarchical strategy");
    needs("workers", workers.length, 1);
    if (workers.includes(supervisor!)) at("workers", "lists the supervisor");
  } else if (strategy === "pipeline") {
    needs("stages", stagesOf(config).length, 1);
  } else if (strategy === "round-robin" || strategy === "auction") {
    needs("agents", agents.length, 1);
  } else {
    needs("agents", partiesOf(config).length, 2);
  }
  const askers = {
    "consensus.onNoConsensus": config.consensus?.onNoConsensus,
    "negotiation.onDeadlock": config.negotiation?.onDeadlock,
  };
  for (const [key, value] of Object.entries(askers)) {
    if (value !== "supervisor-decides" || supervisor) continue;
    at(key, "is supervisor-decides, but the swarm has no supervisor");
  }
  if (
    auction?.bidding && (auction.bidding === "custom") === !auction.bidFunction
  ) {
    at("auction.bidFunction", 'goes with bidding: "custom", which needs one');
  }
}

function checkPipeline(config: SwarmConfig, at: Refuse): void {
  if (config.stages && config.pipeline?.stages) {
    at("stages", "is also given as pipeline.stages; keep one");
  }
  const { gates = {} } = config.pipeline ?? {};
  const names = new Set<string>();
  for (const { name, gate } of stagesOf(config)) {
    if (names.has(name)) at("stages", `has two stages named "${name}"`);
    names.add(name);
    if (gate && !entryOf(gates, name)) {
      at(
        `pipeline.gates.${name}`,
        "is needed, since that stage has gate: true",
      );
    }
  }
  for (const [name, { onFail }] of Object.entries(gates)) {
    const key = `pipeline.gates.${name}`;
    if (!names.has(name)) at(key, "names no stage");
    if (onFail?.startsWith("goto:") && !names.has(onFail.slice(5))) {
      at(`${key}.onFail`, `goes to "${onFail.slice(5)}", which is no stage`);
    }
  }
}
