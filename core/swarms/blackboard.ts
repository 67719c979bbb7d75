/**
 * State that a swarm's agents share.
 * @module
 */

import { failure } from "../protocol/error.ts";
import {
  isTooDeep,
  type JsonObject,
  MAX_JSON_DEPTH,
} from "../protocol/json.ts";
import { Journal } from "../runs/journal.ts";
import { append } from "../sse/pieces.ts";
import { BoardHistory } from "./board_history.ts";
import type { SwarmEvents } from "./events.ts";

/** A swarm's shared state. */
export interface BlackboardConfig {
  /** Whether agents get its tools, and the server shows it. */
  enabled: boolean;
  /** Each section's starting value, as JSON. */
  sections?: JsonObject;
  /** Keeps each section's last 20 versions, within 20 times `maxSize` in all. Off by default. */
  trackHistory?: boolean;
  /** Characters of JSON in all sections together: 1,000,000 by default. */
  maxSize?: number;
}

/** One version of a section. */
export interface BlackboardSection {
  /** Its name. */
  name: string;
  /** Its value. */
  data: unknown;
  /** 0 for the starting value. */
  version: number;
  /** An agent's name, or `app`. */
  modifiedBy: string;
  /** Epoch milliseconds; 0 for the starting value. */
  lastModified: number;
}

/** What ties a {@link Blackboard} to its run. */
export interface BlackboardLink {
  /** Where its changes are announced. */
  events: SwarmEvents;
  /** Throws if the run is not going on. */
  check(): void;
  /** Called after each change. An append gives its `item` in place of all the `data`, and a deletion neither. */
  changed(
    change:
      & { section: string; version: number; agentName: string }
      & (
        | { data?: unknown }
        | { item: unknown }
      ),
  ): void;
}

/** A section without its value, so that an append need not store that again. */
interface Head extends Omit<BlackboardSection, "data"> {
  /** Characters of JSON; 0 once it is deleted. */
  size: number;
  /** How many pages of appended items follow the value that was last written. */
  pages: number;
}

/** An append is kept as its head alone, for as long as its list stands. */
type Version = Head | Copy;

/** A version with its JSON, which a deletion lacks. */
type Copy = Omit<BlackboardSection, "data"> & { text?: string };

const MAX_NAME_LENGTH = 100;
const MAX_SECTIONS = 1_000;
/** Small items share a journal entry up to this length, since an entry costs some 300 bytes. */
const PAGE_LENGTH = 1_024;

/**
 * Named JSON values. They belong to one run, or to the thread if the run has
 * one. Values are kept as JSON text: parsed, small objects take twenty times
 * what `maxSize` counts.
 */
export class Blackboard {
  readonly #config: BlackboardConfig | undefined;
  readonly #maxSize: number;
  readonly #sections = new Map<string, Head>();
  readonly #journal: Journal;
  readonly #history: BoardHistory<Version>;
  readonly #link: BlackboardLink | undefined;

  /** Views the changes in `journal`, over the configured starting values. */
  constructor(
    config: BlackboardConfig | undefined,
    journal: Journal,
    link?: BlackboardLink,
  ) {
    this.#config = config;
    this.#maxSize = config?.maxSize ?? 1_000_000;
    this.#journal = journal;
    this.#link = link;
    for (const [name, data] of Object.entries(config?.sections ?? {})) {
      const size = JSON.stringify(data)?.length ?? 0;
      const start = { version: 0, modifiedBy: "app", lastModified: 0 };
      this.#sections.set(name, { name, size, pages: 0, ...start });
    }
    for (const [name, section] of journal.at("section").entries<Head>()) {
      this.#sections.set(name, section);
    }
    this.#history = new BoardHistory(
      journal.at("history"),
      this.#sections.keys(),
      this.#maxSize,
    );
  }

  /** Throws if the starting values could not have been written. */
  static check(config: BlackboardConfig | undefined): void {
    const { sections = {}, ...rest } = config ?? { enabled: false };
    const board = new Blackboard(rest, new Journal());
    for (const [name, data] of Object.entries(sections)) {
      board.write(name, data);
    }
  }

  /** Whether a section exists. */
  has(section: string): boolean {
    return !!this.#sections.get(section)?.size;
  }

  /** The names of the sections. */
  getSections(): string[] {
    return [...this.#sections.keys()].filter((name) => this.has(name));
  }

  /** A section with its version and author, if it exists. */
  getSection(section: string): BlackboardSection | undefined {
    if (!this.has(section)) return undefined;
    return parsed(this.#copy(this.#sections.get(section)!));
  }

  /** A section's latest versions, oldest first, if `trackHistory` is on. */
  getHistory(section: string): BlackboardSection[] {
    return this.#history.of(section)
      .map((it) => parsed("pages" in it ? this.#copy(it) : it));
  }

  /**
   * A section's value. The caller vouches for its type.
   * @throws {CogitatorError} `NOT_FOUND` if there is none.
   */
  read<T = unknown>(section: string): T {
    if (this.has(section)) return this.getSection(section)!.data as T;
    throw failure(
      "NOT_FOUND",
      `The blackboard has no section ${JSON.stringify(section)}. It has: ${
        this.getSections().join(", ") || "none"
      }.`,
    );
  }

  /**
   * Sets a section, making it if need be.
   * @throws {CogitatorError} `INVALID_INPUT` for what is not JSON or does not fit.
   */
  write(section: string, data: unknown, agent: string = "app"): void {
    if (!section || section.length > MAX_NAME_LENGTH) {
      refuse(`A section's name has 1 to ${MAX_NAME_LENGTH} characters.`);
    }
    if (!this.#sections.has(section) && this.#sections.size >= MAX_SECTIONS) {
      refuse(`The blackboard already has ${MAX_SECTIONS} sections.`);
    }
    this.#replace(section, this.#admit(section, data, 0), agent);
  }

  /** Adds to a section that is a list, making it if need be. */
  append(section: string, item: unknown, agent: string = "app"): void {
    const list = this.has(section) ? this.#written(section) : "[]";
    if (list[0] !== "[") refuse(`Section "${section}" is not a list.`);
    const head = this.#sections.get(section);
    // The starting value is not stored, and may differ in the next process.
    if (!head?.version || list === "[]") {
      return this.write(section, [...JSON.parse(list), item], agent);
    }
    // A comma takes the place of the two brackets.
    const text = this.#admit(section, [item], head.size - 1);
    [item] = JSON.parse(text);
    this.#link?.check();
    const stored = this.#journal.at("item").at(section);
    const last = stored.get<string>(`${head.pages - 1}`);
    const fits = last && last.length + text.length <= PAGE_LENGTH;
    const pages = fits ? head.pages : head.pages + 1;
    const added = text.slice(1, -1);
    stored.set(`${pages - 1}`, fits ? append(last, `,${added}`) : added);
    const size = head.size - 1 + text.length;
    this.#note(section, { size, pages }, agent, { item });
  }

  /** Removes a section. */
  delete(section: string, agent: string = "app"): void {
    if (this.has(section)) this.#replace(section, undefined, agent);
  }

  /** Removes every section. */
  clear(agent: string = "app"): void {
    for (const section of this.getSections()) this.delete(section, agent);
  }

  /**
   * Tells `listener` of each change to a section, in any run of the swarm.
   * @returns A function that stops that.
   */
  subscribe(
    section: string,
    listener: (data: unknown, agentName: string) => unknown,
  ): () => void {
    return this.#link!.events.on(
      "blackboard:write",
      ({ data }) =>
        data.section === section &&
        listener(data.data, data.agentName as string),
    );
  }

  /** Every section's value, by name. */
  toJSON(): JsonObject {
    return Object.fromEntries(
      this.getSections().map((name) => [name, this.read(name)]),
    );
  }

  /** A section's JSON, before any appends. */
  #written(section: string): string {
    return this.#sections.get(section)!.version
      ? this.#journal.at("value").get<string>(section)!
      : JSON.stringify(this.#config!.sections![section]);
  }

  /** The JSON of `data`, if it fits beside the other sections and `kept` characters of its own. */
  #admit(section: string, data: unknown, kept: number): string {
    const text = isTooDeep(data) ? undefined : JSON.stringify(data);
    if (text === undefined) {
      refuse(
        `Section "${section}" must be JSON, at most ${MAX_JSON_DEPTH} deep.`,
      );
    }
    const maxSize = this.#maxSize;
    let size = kept + text.length;
    for (const other of this.#sections.values()) {
      if (other.name !== section) size += other.size;
    }
    if (size > maxSize) {
      refuse(`The blackboard would hold more than ${maxSize} characters.`);
    }
    return text;
  }

  #replace(name: string, text: string | undefined, agent: string): void {
    this.#link?.check();
    for (const it of this.#history.of(name)) {
      if ("pages" in it) this.#history.set(this.#copy(it));
    }
    this.#journal.at("value").set(name, text);
    this.#journal.at("item").at(name).clear();
    const extent = { size: text?.length ?? 0, pages: 0 };
    this.#note(name, extent, agent, text ? { data: JSON.parse(text) } : {});
  }

  #copy({ size, pages, ...about }: Head): Copy {
    if (!size) return about;
    const written = this.#written(about.name);
    if (!pages) return { ...about, text: written };
    const stored = this.#journal.at("item").at(about.name);
    const added = Array.from({ length: pages }, (_, n) => stored.get(`${n}`));
    // The last page may have grown since this version.
    const open = [written.slice(0, -1), ...added].join().slice(0, size - 1);
    return { ...about, text: `${open}]` };
  }

  #note(
    name: string,
    extent: Pick<Head, "size" | "pages">,
    modifiedBy: string,
    change: { data?: unknown } | { item: unknown },
  ): void {
    const version = (this.#sections.get(name)?.version ?? 0) + 1;
    const about = { name, version, modifiedBy, lastModified: Date.now() };
    const head = { ...about, ...extent };
    this.#sections.set(name, head);
    this.#journal.at("section").set(name, head);
    if (this.#config?.trackHistory) {
      this.#history.add(head.pages ? head : this.#copy(head));
    }
    const author = { section: name, version, agentName: modifiedBy };
    this.#link?.changed({ ...author, ...change });
  }
}

function parsed({ text, ...about }: Copy): BlackboardSection {
  return {
    ...about,
    ...text && { data: JSON.parse(text) },
  } as BlackboardSection;
}

function refuse(fault: string): never {
  throw failure("INVALID_INPUT", fault);
}
