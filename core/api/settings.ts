/**
 * Checks a server's options, and keeps track of the servers of each runtime.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { callback, checkRules, flag, type Rule, rule } from "../runs/rules.ts";
import type { Cogitator } from "../runtime/cogitator.ts";
import { checkSwarms } from "../swarms/check_config.ts";
import { storeOf } from "../workflows/checkpoints.ts";
import { checkWorkflow } from "../workflows/executor.ts";
import type { ApiOptions, RouteContext, RunLimits } from "./context.ts";
import { checkHeartbeat } from "./event_stream.ts";
import type { ResumableOptions } from "./resumable_log.ts";

const isListOf = (value: unknown, holds: (item: string) => boolean): boolean =>
  Array.isArray(value) && value.every(holds);

const RECORD: Rule = rule("an object", isObject);
/** A size or a cap. */
export const COUNT: Rule = rule(
  "a positive integer",
  (value) => Number.isSafeInteger(value) && (value as number) > 0,
);

const LIMIT_RULES: Record<keyof RunLimits, Rule> = {
  swarmTimeout: COUNT,
  workflowMaxIterations: COUNT,
  workflowMaxConcurrency: COUNT,
};

const RESUMABLE_RULES: Record<keyof ResumableOptions, Rule> = {
  unwatchedMs: COUNT,
  maxLogSize: COUNT,
  batchMs: COUNT,
};

/** The rule for each option of a server. */
export const RULES: Record<keyof ApiOptions, Rule> = {
  cogitator: RECORD,
  agents: RECORD,
  workflows: RECORD,
  swarms: RECORD,
  limits: RECORD,
  authorizeThread: callback,
  anonymous: rule('"allow" or "deny"', (v) => v === "allow" || v === "deny"),
  auth: callback,
  deps: callback,
  releaseDeps: callback,
  scope: callback,
  acceptContext: rule(
    "true, false or a list of keys",
    (v) => typeof v === "boolean" || isListOf(v, (k) => typeof k === "string"),
  ),
  threadMessageRoles: rule(
    'a list of "system", "user" and "assistant"',
    (v) => isListOf(v, (role) => /^(system|user|assistant)$/.test(role)),
  ),
  sseHeartbeatMs: rule("a number", (value) => typeof value === "number"),
  resumableStreams: rule(
    "true, false or an object",
    (value) => typeof value === "boolean" || isObject(value),
  ),
  bodyLimit: COUNT,
  workflowCheckpoints: RECORD,
  queue: rule(
    "a queue, such as bullQueue({ url })",
    (value) => typeof Object(value).add === "function",
  ),
  protocols: rule(
    'a list of "ai-sdk", "ag-ui" and "openai"',
    (v) => isListOf(v, (name) => /^(ai-sdk|ag-ui|openai)$/.test(name)),
  ),
  enableSwagger: flag,
  swagger: RECORD,
  playground: flag,
};

/** Refuses a limit that is unknown or is not a positive integer. */
export function checkRunLimits(limits: RunLimits = {}): void {
  checkRules(limits, LIMIT_RULES, "limits");
}

// An app may make a handler for each request, as Workers do to reach their bindings.
const MAX_KNOWN = 256;
const served = new WeakMap<Cogitator, RouteContext[]>();

/** The contexts of the routers and handlers made so far for a runtime, oldest first. */
export function contextsOf(runtime: Cogitator): readonly RouteContext[] {
  return served.get(runtime) ?? [];
}

/**
 * Checks a server's options.
 * @param subject Names the function that took them, in errors.
 */
export function createRouteContext<Req>(
  options: ApiOptions<Req>,
  subject: string,
): RouteContext<Req> {
  const api = checkedContext(options, subject);
  const known = contextsOf(api.runtime);
  if (known.length < MAX_KNOWN) served.set(api.runtime, [...known, api]);
  return api;
}

/** Like {@link createRouteContext}, for what serves no requests. */
export function checkedContext<Req>(
  options: ApiOptions<Req>,
  subject: string,
): RouteContext<Req> {
  if (!options?.cogitator?.runner) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject} needs { cogitator: new Cogitator(…) }.`,
    );
  }
  checkRules(options, RULES, subject);
  if (options.queue && !options.cogitator.memory) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${subject}: queue needs a store that servers and workers share: new Cogitator({ memory }).`,
    );
  }
  checkRunLimits(options.limits);
  checkRules(
    Object(options.resumableStreams),
    RESUMABLE_RULES,
    "resumableStreams",
  );
  checkSwarms(options.swarms);
  for (const [name, workflow] of Object.entries(options.workflows ?? {})) {
    checkWorkflow(workflow, `${subject}: workflows.${name}`);
  }
  if (options.workflowCheckpoints) {
    // Retention must reach it even if this process never runs a workflow.
    options.cogitator.runner.stores.add(storeOf(options.workflowCheckpoints));
  }
  checkHeartbeat(options.sseHeartbeatMs);
  const { cogitator, agents = {}, workflows = {}, swarms = {}, ...settings } =
    options;
  return { ...settings, runtime: cogitator, agents, workflows, swarms };
}
