/**
 * Listing and running swarms, and showing their blackboards.
 * @module
 */

import { MAX_TIMER_DELAY } from "../chat/options.ts";
import type { SwarmConfig } from "../swarms/config.ts";
import { membersOf } from "../swarms/members.ts";
import type { SwarmResult } from "../swarms/result.ts";
import { Swarm, type SwarmOptions } from "../swarms/swarm.ts";
import { runOptionsOf } from "./caller.ts";
import { withFields } from "./errors.ts";
import { onQueue } from "./job_swarm.ts";
import {
  type Call,
  defineOperation,
  type Operation,
  streamed,
} from "./operation.ts";
import {
  capped,
  checkContext,
  checkOwnerEarly,
  checkThread,
  findNamed,
} from "./policy.ts";
import { ID, listOf, OBJECT, object, STRING, TEXT } from "./schemas.ts";
import {
  SWARM_ANSWER,
  SwarmEncoder,
  type SwarmRunRequest,
  type SwarmRunResponse,
  toSwarmRunResponse,
} from "./swarm_wire.ts";

function findSwarm({ api, params }: Call): SwarmConfig {
  return findNamed(api.swarms, params.name, "Swarm");
}

/** Builds the swarm served as `name` for one leg of the caller's run, and closes it afterwards. */
export async function withSwarm(
  call: Call,
  name: string,
  timeout: number | undefined,
  work: (swarm: Swarm, options: SwarmOptions) => Promise<SwarmResult>,
): Promise<SwarmRunResponse> {
  const { runtime, swarms, limits } = call.api;
  const config = findNamed(swarms, name, "Swarm");
  const swarm = new Swarm(runtime, onQueue(config, call.api.queue));
  let partialResults: unknown;
  swarm.events.on(
    "swarm:error",
    ({ data }) => partialResults = data.partialResults,
  );
  try {
    return toSwarmRunResponse(
      await work(swarm, {
        ...await runOptionsOf(call),
        servedAs: name,
        // With no cap of the server's or the swarm's, the runtime's own is the most.
        timeout: capped(
          timeout,
          limits?.swarmTimeout ?? swarms[name].resources?.timeout ??
            runtime.limits.defaultTimeout,
        ),
      }),
    );
  } catch (error) {
    throw partialResults ? withFields(error, { partialResults }) : error;
  } finally {
    await swarm.close();
  }
}

const listSwarms = defineOperation({
  name: "listSwarms",
  summary: "List the swarms",
  group: "swarms",
  method: "GET",
  path: "/swarms",
  answer: object({
    swarms: listOf(
      object({ name: STRING, strategy: STRING, agents: listOf(STRING) }),
    ),
  }),
  handle: ({ api }) => ({
    swarms: Object.entries(api.swarms).map(([name, config]) => ({
      name,
      strategy: config.strategy,
      agents: membersOf(config).map((agent) => agent.name),
    })),
  }),
});

/** `POST /swarms/:name/run`. */
export const runSwarm: Operation<
  SwarmRunRequest,
  SwarmRunResponse,
  SwarmConfig
> = {
  name: "runSwarm",
  summary: "Run a swarm",
  group: "swarms",
  method: "POST",
  path: "/swarms/:name/run",
  find: findSwarm,
  input: object({ input: TEXT }, {
    context: OBJECT,
    threadId: ID,
    timeout: { type: "number", exclusiveMinimum: 0, maximum: MAX_TIMER_DELAY },
  }),
  check: checkContext,
  threadId: ({ input }) => input.threadId,
  startsWork: true,
  async handle(call) {
    const { input, context, threadId, timeout } = call.input;
    await checkOwnerEarly(call, threadId);
    return await withSwarm(
      call,
      call.params.name,
      timeout,
      (swarm, options) => swarm.run({ ...options, input, context, threadId }),
    );
  },
  answer: SWARM_ANSWER,
};

const getBlackboard = defineOperation({
  name: "getSwarmBlackboard",
  summary: "Show the blackboard of a thread, or of the caller's latest run",
  group: "swarms",
  method: "GET",
  path: "/swarms/:name/blackboard",
  find: findSwarm,
  input: object({}, { threadId: ID }),
  threadId: ({ input }: Call<{ threadId?: string }>) => input.threadId,
  async handle(call, config) {
    const { api, caller: { userId }, input, params: { name: servedAs } } = call;
    const { sections, threadId } = await new Swarm(api.runtime, config)
      .readBlackboard({ userId, threadId: input.threadId, servedAs });
    // The latest run may have led to a thread that the request did not name.
    if (!input.threadId) await checkThread(call, threadId);
    return { sections };
  },
  answer: object({ sections: OBJECT }),
});

/** The rows under `/swarms`. */
export const swarmOperations: readonly Operation[] = [
  listSwarms,
  runSwarm,
  streamed(runSwarm, {
    name: "streamSwarm",
    path: "/swarms/:name/stream",
    stream: (frames) => new SwarmEncoder(frames),
  }),
  getBlackboard,
];
