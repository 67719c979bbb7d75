/**
 * A typed client for the API, for any runtime with `fetch`.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { Answers } from "../protocol/run.ts";
import {
  type ApiRequest,
  type CallOptions,
  type ClientOptions,
  readJson,
  send,
} from "./client_request.ts";
import { streamEvents } from "./client_stream.ts";
import type {
  Client,
  ClientStream,
  PausedRun,
  PausedThread,
} from "./client_types.ts";

// The routes are spelt out, not read from the table of operations: importing
// that would put the whole server in a browser's bundle.

function get(path: string[], query?: object): ApiRequest {
  return { method: "GET", path, query };
}

/** A request that starts or resumes a run, or adds a message. */
function work(path: string[], body: object = {}): ApiRequest {
  return { method: "POST", path, body, keyed: true };
}

function answering({ pauseId }: PausedRun, answers?: Answers): Answers {
  return { ...answers, pauseId: answers?.pauseId ?? pauseId };
}

function resumeThread(
  name: string,
  paused: PausedThread,
  answers?: Answers,
): ApiRequest {
  const threadId = paused.threadId ?? paused.id;
  return work(["agents", name, "resume"], {
    ...answering(paused, answers),
    threadId,
  });
}

function resumeRun(paused: PausedRun, answers?: Answers): ApiRequest {
  return work(["runs", paused.runId!, "resume"], answering(paused, answers));
}

/** The same request, on the route that streams its answer. */
function streamed({ path, ...request }: ApiRequest): ApiRequest {
  return { ...request, path: [...path, "stream"] };
}

/**
 * Makes a client for a server made with `cogitatorApp` or `createHandler`.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { Cogitator } from "@cognikit/core";
 * import { createHandler } from "@cognikit/core/http";
 *
 * const handler = createHandler({ cogitator: new Cogitator() });
 * const client = createClient({
 *   baseUrl: "http://localhost",
 *   fetch: (url, init) => handler(new Request(url, init)),
 * });
 * assert.deepEqual(await client.agents.list(), { agents: [] });
 * ```
 *
 * @throws {CogitatorError} `CONFIGURATION_ERROR` for a `baseUrl` that `fetch` cannot use.
 */
export function createClient(client: ClientOptions): Client {
  checkBaseUrl(client);
  const ask = <T>(request: ApiRequest, options: CallOptions = {}): Promise<T> =>
    send(client, request, options, readJson<T>);
  const follow = (
    request: ApiRequest,
    options: CallOptions = {},
  ): ClientStream => streamEvents(client, request, options);

  return {
    agents: {
      list: (options) => ask(get(["agents"]), options),
      run: (name, request, options) =>
        ask(work(["agents", name, "run"], request), options),
      submit: (name, request, options) =>
        ask(work(["agents", name, "jobs"], request), options),
      stream: (name, request, options) =>
        follow(work(["agents", name, "stream"], request), options),
      resume: (name, paused, answers, options) =>
        ask(resumeThread(name, paused, answers), options),
      streamResume: (name, paused, answers, options) =>
        follow(streamed(resumeThread(name, paused, answers)), options),
      chat: (name, request, options) =>
        ask(
          work(["agents", name, "chat"], { ...request, stream: false }),
          options,
        ),
    },
    workflows: {
      list: (options) => ask(get(["workflows"]), options),
      run: (name, request, options) =>
        ask(work(["workflows", name, "run"], request), options),
      submit: (name, request, options) =>
        ask(work(["workflows", name, "jobs"], request), options),
      stream: (name, request, options) =>
        follow(work(["workflows", name, "stream"], request), options),
      resume: (name, request, options) =>
        ask(work(["workflows", name, "resume"], request), options),
      streamResume: (name, request, options) =>
        follow(work(["workflows", name, "resume", "stream"], request), options),
    },
    swarms: {
      list: (options) => ask(get(["swarms"]), options),
      run: (name, request, options) =>
        ask(work(["swarms", name, "run"], request), options),
      submit: (name, request, options) =>
        ask(work(["swarms", name, "jobs"], request), options),
      stream: (name, request, options) =>
        follow(work(["swarms", name, "stream"], request), options),
      blackboard: (name, query, options) =>
        ask(get(["swarms", name, "blackboard"], query), options),
    },
    runs: {
      resume: (paused, answers, options) =>
        ask(resumeRun(paused, answers), options),
      streamResume: (paused, answers, options) =>
        follow(streamed(resumeRun(paused, answers)), options),
    },
    jobs: {
      get: (id, options) => ask(get(["jobs", id]), options),
      stream: (id, options) => follow(get(["jobs", id, "stream"]), options),
      cancel: (id, options) =>
        ask(
          { method: "POST", path: ["jobs", id, "cancel"], body: {} },
          options,
        ),
    },
    streams: {
      attach: (id, options) => follow(get(["streams", id]), options),
      cancel: (id, options) =>
        ask(
          { method: "POST", path: ["streams", id, "cancel"], body: {} },
          options,
        ),
    },
    threads: {
      list: (page, options) => ask(get(["threads"], page), options),
      get: (id, page, options) => ask(get(["threads", id], page), options),
      addMessage: (id, body, options) =>
        ask(work(["threads", id, "messages"], body), options),
      cancel: (id, options) =>
        ask(
          { method: "POST", path: ["threads", id, "cancel"], body: {} },
          options,
        ),
      delete: (id, options) =>
        ask({ method: "DELETE", path: ["threads", id] }, options),
    },
    approvals: {
      list: (page, options) => ask(get(["approvals"], page), options),
      decide(approval, decision, options) {
        const answers = { decisions: { [approval.toolCallId]: decision } };
        return ask(
          approval.runId === undefined
            ? resumeThread(approval.agent!, approval, answers)
            : resumeRun(approval, answers),
          options,
        );
      },
    },
    tools: { list: (options) => ask(get(["tools"]), options) },
    health: (options) => ask(get(["health"]), options),
    ready: (options) => ask({ ...get(["ready"]), alsoAnswers: 503 }, options),
    openapi: (options) => ask(get(["openapi.json"]), options),
  };
}

function checkBaseUrl(client: ClientOptions): void {
  const url = `${client?.baseUrl ?? "?"}`.trim();
  // "localhost:3000" would parse, as a URL whose scheme is "localhost".
  if (/^(https?:\/\/[^/@]+(\/|$)|\/|$)/i.test(url)) return;
  throw failure(
    "CONFIGURATION_ERROR",
    'baseUrl must be an http(s) URL with no password in it or, in a page, a path such as "/api".',
  );
}
