/**
 * From a config module to a runtime that is known to work: its store answers,
 * and its models have providers and keys.
 * @module
 */

import { dirname, join, resolve } from "node:path";
import { Agent, type AnyAgent } from "../../core/agents/agent.ts";
import { RULES } from "../../core/api/settings.ts";
import { importPeer } from "../../core/protocol/optional_peer.ts";
import { checkRules, type Rule, rule } from "../../core/runs/rules.ts";
import { Cogitator } from "../../core/runtime/cogitator.ts";
import type { Store } from "../../core/store/store.ts";
import { membersOf } from "../../core/swarms/members.ts";
import type { CogitatorAppOptions } from "../koa/types.ts";
import { postgresStore } from "../stores/postgres.ts";
import { sqliteStore } from "../stores/sqlite.ts";
import type { Config } from "./config.ts";
import { findConfig, loadConfig, shown } from "./load.ts";
import { problem, terminalLogger, wordsOf } from "./problems.ts";
import { type Flags, setting } from "./usage.ts";

/** Who the person at the keyboard is, to `chat` and to `dev`. */
export const LOCAL_USER = "local";

/** Where the command keeps threads, when the config has no store of its own. */
export type Database = { path: string; url?: never } | {
  url: string;
  path?: never;
};

/** A config that is ready to run. */
export interface Project {
  /** As it was exported. */
  config: Config;
  /** The files that went into it. */
  files: string[];
  /** The part of it that `cogitatorApp` takes. */
  options: CogitatorAppOptions;
  /** Absent if the config has its own store. */
  database?: Database;
  /** Names the store, without any password. */
  storeName: string;
}

const NAMES = rule(
  "a list of strings",
  (value) =>
    Array.isArray(value) && value.every((it) => typeof it === "string"),
);
const CONFIG_RULES: Record<keyof Config, Rule> = {
  ...RULES,
  websocket: RULES.resumableStreams,
  allowedHosts: NAMES,
  allowedOrigins: NAMES,
};

/** Loads the config that `flags` name, and connects to its store. */
export async function openProject(flags: Flags): Promise<Project> {
  const file = findConfig(setting(flags, "config"));
  const { config, files } = await loadConfig(file);
  checkRules(config, CONFIG_RULES, shown(file));
  for (const [name, agent] of Object.entries(config.agents ?? {})) {
    if (agent instanceof Agent) continue;
    throw problem(
      `${shown(file)}: agents.${name} must be made by new Agent({ … }).`,
    );
  }
  const {
    cogitator: own = {},
    websocket: _,
    allowedHosts: _h,
    allowedOrigins: _o,
    ...rest
  } = config;
  const named = setting(flags, "database");
  if (own.memory && named) {
    throw problem(
      `${
        shown(file)
      } has a store of its own. Remove its memory, or else --database and COGNIKIT_DATABASE.`,
    );
  }
  if (own instanceof Cogitator && !own.memory) {
    throw problem(
      `The Cogitator in ${
        shown(file)
      } has no memory, so a restart would lose its threads. ` +
        "Export its options instead: cogitator: { … }",
    );
  }
  const database = own.memory ? undefined : locate(named, dirname(file));
  const cogitator = own instanceof Cogitator ? own : new Cogitator({
    ...own,
    logger: own.logger ?? terminalLogger,
    memory: own.memory ?? await storeAt(database!),
  });
  const storeName = nameOf(database);
  await cogitator.store.ping().catch((error) => {
    const source = database ? "--database or COGNIKIT_DATABASE" : "the config";
    throw problem(
      `${wordsOf(error)} Put that right, or name another store in ${source}.`,
    );
  });
  return {
    config,
    files,
    options: {
      ...rest,
      cogitator,
      // A config cannot name the store that the command opens for it.
      workflowCheckpoints: rest.workflowCheckpoints ?? cogitator.store,
    },
    database,
    storeName,
  };
}

function locate(named: string | undefined, folder: string): Database {
  if (!named) return { path: join(folder, ".cognikit", "data.db") };
  if (/^postgres(ql)?:\/\//i.test(named) && URL.canParse(named)) {
    return { url: named.replace(/^\w+/, (scheme) => scheme.toLowerCase()) };
  }
  if (named === ":memory:") return { path: named };
  // Taking a mistyped URL for a file's name would keep the data in the wrong place.
  if (!/^\w[\w+]+:|=/.test(named)) return { path: resolve(named) };
  throw problem(
    "The database must be the path of a SQLite file, or a URL such as " +
      "postgres://user:password@host/name, with any # or / in the password percent-encoded.",
  );
}

function nameOf(database: Database | undefined): string {
  if (!database) return "the config's own store";
  if (database.url === undefined) return `SQLite at ${shown(database.path)}`;
  const { host, pathname } = new URL(database.url);
  return `PostgreSQL at ${host}${pathname}`;
}

async function storeAt({ path, url }: Database): Promise<Store> {
  if (url === undefined) return sqliteStore({ path });
  const { default: pg } = await importPeer("pg", () => import("pg"));
  const client = new pg.Pool({ connectionString: url, keepAlive: true });
  return postgresStore({ client });
}

/** Every agent that the options name. */
export function agentsOf(
  { agents = {}, workflows = {}, swarms = {} }: CogitatorAppOptions,
): AnyAgent[] {
  return [
    ...Object.values(agents),
    ...Object.values(workflows).flatMap(({ parts }) =>
      parts.filter((part) => part instanceof Agent)
    ),
    ...Object.values(swarms).flatMap(membersOf),
  ];
}

/**
 * Refuses a model with no provider or key now, since a client would only be
 * told that the server is misconfigured.
 * @returns The ids of the models that `agents` and those they call on use.
 */
export function checkModels(
  cogitator: Cogitator,
  agents: AnyAgent[],
): string[] {
  const models = new Set<string>();
  const reached = new Set(agents);
  for (const agent of reached) {
    const called = agent.tools.flatMap((tool) => tool.agents ?? []);
    for (const other of [...agent.handoffs, ...called]) reached.add(other);
    const { configure, model, provider, apiKey } = agent.config;
    // Its model and key are known only once there is a caller.
    if (configure) continue;
    try {
      const found = cogitator.resolveModels([model].flat(), {
        provider,
        apiKey,
      });
      for (const { id } of found) models.add(id);
    } catch (error) {
      throw problem(`Agent "${agent.name}": ${wordsOf(error)}`);
    }
  }
  return [...models];
}
