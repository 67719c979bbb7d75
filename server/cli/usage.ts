/**
 * The commands and their options: how they are read, and their help.
 * @module
 */

import { parseArgs } from "node:util";
import { readEnv } from "../../core/runtime/env.ts";
import { UsageError } from "./problems.ts";

interface Option {
  about: string;
  /** What it takes, as help shows it. A switch takes nothing. */
  value?: string;
  short?: string;
  multiple?: true;
  /** The environment variable that stands in for it. */
  variable?: string;
}

const OPTIONS = {
  config: {
    short: "c",
    value: "file",
    about: "The config module (cognikit.config.ts)",
  },
  database: {
    value: "url",
    variable: "COGNIKIT_DATABASE",
    about: "A SQLite file or postgres:// URL (.cognikit/data.db)",
  },
  queue: {
    value: "url",
    variable: "COGNIKIT_QUEUE",
    about: "A postgres:// or redis:// URL for jobs (--database, if PostgreSQL)",
  },
  port: { short: "p", value: "n", variable: "PORT", about: "The port (3000)" },
  host: {
    value: "address",
    variable: "COGNIKIT_HOST",
    about: "The address to listen on (127.0.0.1)",
  },
  "allow-host": {
    value: "name",
    multiple: true,
    about: "A name that the server is reached by; may be repeated",
  },
  "allow-origin": {
    value: "url",
    multiple: true,
    about: "An origin whose pages may call it; may be repeated",
  },
  "allow-anonymous": { about: "Serve unknown callers on a public address" },
  concurrency: { value: "n", about: "Background runs at once (50)" },
  drain: { value: "seconds", about: "How long runs get at shutdown (10)" },
  thread: { short: "t", value: "id", about: "Go on with an earlier thread" },
  help: { short: "h", about: "Show this help" },
} as const satisfies Record<string, Option>;

type OptionName = keyof typeof OPTIONS;

/** The options that were given. */
export type Flags = {
  [Name in OptionName]?: (typeof OPTIONS)[Name] extends { multiple: true }
    ? string[]
    : (typeof OPTIONS)[Name] extends { value: string } ? string
    : boolean;
};

interface Command {
  about: string;
  /** Its one optional argument. */
  argument?: string;
  options: OptionName[];
}

const RUNNING: OptionName[] = [
  "config",
  "database",
  "queue",
  "drain",
];
const SERVING: OptionName[] = [
  ...RUNNING,
  "port",
  "host",
  "allow-host",
  "allow-origin",
  "allow-anonymous",
];

const COMMANDS = {
  demo: {
    about: "Watch an approval outlive its server. Needs no key",
    options: [],
  },
  init: {
    about: "Make a small project. Overwrites nothing",
    argument: "folder",
    options: [],
  },
  dev: {
    about: "Serve with the playground, and reload on changes",
    options: SERVING,
  },
  chat: {
    about: "Talk to an agent in the terminal",
    argument: "agent",
    options: ["config", "database", "thread"],
  },
  serve: {
    about: "Serve the config's agents, workflows and swarms",
    options: SERVING,
  },
  worker: {
    about: "Take background runs from the queue",
    options: [...RUNNING, "concurrency"],
  },
} satisfies Record<string, Command>;

/** What can follow `cognikit`. */
export type CommandName = keyof typeof COMMANDS;

/** A command as it was typed. */
export interface Invocation {
  /** Which one. */
  name: CommandName;
  /** Its options. */
  flags: Flags;
  /** Its argument, if any. */
  argument?: string;
}

/** Reads a command line that starts with a command. @throws {UsageError} */
export function parseCommand([given, ...args]: string[]): Invocation {
  if (!Object.hasOwn(COMMANDS, given)) {
    const names = Object.keys(COMMANDS).join(", ");
    throw new UsageError(
      `There is no command "${given}". Use one of: ${names}.`,
    );
  }
  const name = given as CommandName;
  const command: Command = COMMANDS[name];
  const options = Object.fromEntries(
    optionsOf(command).map(
      ([option, { value, short, multiple = false }]) => [option, {
        type: value ? "string" as const : "boolean" as const,
        multiple,
        ...short && { short },
      }],
    ),
  );
  try {
    const { values, positionals } = parseArgs({
      args,
      options,
      allowPositionals: true,
    });
    const extra = positionals[command.argument ? 1 : 0];
    if (extra !== undefined) throw new Error(`Unexpected argument '${extra}'`);
    return { name, flags: values as Flags, argument: positionals[0] };
  } catch (error) {
    const [fault] = (error as Error).message.split(/\.\s/);
    throw new UsageError(`${fault}. See: cognikit ${name} --help`);
  }
}

function optionsOf({ options }: Command): [OptionName, Option][] {
  return [...options, "help" as const].map((name) => [name, OPTIONS[name]]);
}

function table(rows: string[][]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}\n`)
    .join("");
}

/** The help of one command, or of them all. */
export function help(name?: CommandName): string {
  if (!name) {
    const rows = Object.entries(COMMANDS).map((
      [name, { about }],
    ) => [name, about]);
    return `Usage: cognikit <command> [options]\n\n${table(rows)}\n` +
      "cognikit <command> --help lists its options; cognikit --version gives the version.\n";
  }
  const command: Command = COMMANDS[name];
  const options = optionsOf(command);
  const rows = options.map(([name, { short, value, about }]) => [
    `${short ? `-${short},` : "   "} --${name}${value ? ` <${value}>` : ""}`,
    about,
  ]);
  const variables = options.flatMap(([name, { variable }]) =>
    variable ? [[variable, `--${name}`]] : []
  );
  const argument = command.argument ? ` [${command.argument}]` : "";
  return `Usage: cognikit ${name}${argument} [options]\n\n${command.about}.\n\n` +
    table(rows) +
    (variables.length
      ? `\nFrom the environment or .env:\n${table(variables)}`
      : "");
}

type TextOption = {
  [Name in OptionName]: Flags[Name] extends string | undefined ? Name : never;
}[OptionName];

/** Gives an option's value, or else its variable's. A blank one counts as unset. */
export function setting(flags: Flags, name: TextOption): string | undefined {
  const { variable }: Option = OPTIONS[name];
  return flags[name]?.trim() || readEnv(variable ? [variable] : []);
}

/** Like {@link setting}, for a whole number. @throws {UsageError} */
export function count(
  flags: Flags,
  name: TextOption,
  [least, most]: [number, number],
): number | undefined {
  const text = setting(flags, name);
  if (text === undefined) return;
  if (/^\d+$/.test(text) && +text >= least && +text <= most) return +text;
  const { variable }: Option = OPTIONS[name];
  throw new UsageError(
    `${flags[name]?.trim() ? `--${name}` : variable} must be a whole number ` +
      `from ${least} to ${most}, not "${text}".`,
  );
}
