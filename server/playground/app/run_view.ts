/**
 * What the views of workflows and swarms share. The API cannot read such a run
 * back, so the tab keeps its events, and a reload shows them again.
 * @module
 */

import type { ClientEvent } from "../../../core/http/client_types.ts";
import type { JsonObject } from "../../../core/protocol/json.ts";
import { client } from "./connection.ts";
import { type Child, form, h, isTouched } from "./dom.ts";
import { load, save } from "./storage.ts";
import type { RunTimeline } from "./timeline.ts";
import { codeOf, note, problem } from "./values.ts";
import { leavesPause, type LegEnd, type Open, View } from "./view.ts";

interface Leg {
  events: ClientEvent[];
  streamId?: string;
  end?: LegEnd;
}

/** The latest run of each view, by the view's key. */
type Saved = Record<string, Leg[]>;

/** Without `resumableStreams`, the server stops a run when its reader leaves. */
const LEFT: LegEnd = {
  state: "stopped",
  error: { message: "The page was left, which stopped the run." },
};

function keep(key: string, legs: Leg[]): boolean {
  const saved = { ...load<Saved>("sessionStorage", "runs"), [key]: legs };
  return save("sessionStorage", "runs", saved);
}

let callers = 0;

/** Drops the runs that the tab has kept. Views made before now keep no more. */
export function forgetRuns(): void {
  callers++;
  save("sessionStorage", "runs", {});
}

/** Shows one run at a time, and the timelines of all. */
export abstract class RunView extends View {
  /** The timeline of the run that is shown. */
  protected timeline!: RunTimeline;
  /** Holds how the run ended. The view puts it in its content. */
  protected readonly outcome: HTMLElement = h("div.stack");
  /** The run's checkpoint, if it has one. */
  protected checkpointId: string | undefined;

  readonly #key: string;
  readonly #caller = callers;
  #start: HTMLFormElement | undefined;
  #legs: Leg[] = [];
  #runs = 0;
  #restored = false;

  /** `key` tells it from the other views in the tab's storage. */
  constructor(key: string) {
    super(false);
    this.#key = key;
  }

  /** Clears what the last run left. */
  protected abstract reset(): void;

  /** Shows one of the run's own events. */
  protected abstract take(event: string, data: JsonObject): void;

  /** A leg has ended, with whatever it had under way. */
  protected abstract settle(end: LegEnd): void;

  /** Takes up the run that the tab had before it was reloaded. */
  shown(): void {
    if (this.#restored) return;
    this.#restored = true;
    const legs = load<Saved>("sessionStorage", "runs")?.[this.#key] ?? [];
    if (legs.length) this.#begin();
    for (const leg of legs) {
      const { streamId, events, end } = leg;
      if (!end && streamId) {
        const attach: Open = (it) => client.streams.attach(streamId, it);
        return void this.resume(attach, streamId);
      }
      this.#legs.push(leg);
      for (const event of events) this.#show(event);
      this.#conclude(end ?? LEFT, leg === legs.at(-1));
    }
  }

  /** Focuses the start form. Its fields are spared once there is a run, which Enter would replace. */
  focus(): void {
    const spared = this.busy || this.#legs.length > 0 || isTouched();
    const target = spared
      ? this.#start
      : this.#start?.querySelector<HTMLElement>("input, textarea, select");
    target?.focus({ preventScroll: true });
  }

  /** Makes the form that starts a run. `request` reads its fields. */
  protected startForm(request: Open, ...fields: Child[]): HTMLFormElement {
    const start = (): void => {
      if (this.busy) return;
      const paused = this.#legs.at(-1)?.end?.state === "paused";
      if (paused && !confirm("Start a new run, and leave the paused one?")) {
        return;
      }
      // A request that is refused leaves the last run, and its pause, as they are.
      let began = false;
      const leg = this.#leg(request, undefined, () => {
        began = true;
        this.#begin();
      });
      faults.replaceChildren();
      this.focus();
      leg.then((end) => {
        if (began) this.#conclude(end, true);
        else faults.replaceChildren(problem(end.error));
      });
    };
    const run = h("button.primary.send", {}, "Run");
    const faults = h("div.stack");
    const actions = h("div.actions", {}, run, this.stopButton);
    this.#start = form("card stack", start, ...fields, actions, faults);
    this.#start.tabIndex = -1;
    return this.#start;
  }

  /** Goes on with the run. @returns The error, if it was refused and can be tried again. */
  protected async resume(open: Open, streamId?: string): Promise<unknown> {
    const before = this.#legs.length;
    const end = await this.#leg(open, streamId);
    const leg = this.#legs[before];
    if (streamId || leg?.events.length > 1 || !leavesPause(end)) {
      return this.#conclude(end, true);
    }
    this.#legs.length = before;
    this.timeline.settle(this.#legs.at(-1)?.end?.state ?? "stopped");
    this.#save();
    return end.error;
  }

  #begin(): void {
    this.#legs = [];
    this.checkpointId = undefined;
    this.timeline = this.addTimeline(`Run ${++this.#runs}`);
    this.waits.replaceChildren();
    this.reset();
  }

  async #leg(
    open: Open,
    streamId?: string,
    onStart?: () => void,
  ): Promise<LegEnd> {
    const leg: Leg = { events: [], streamId };
    // A browser may fail the stream as the page goes, which is not how the run ended.
    let leaving = false;
    const leave = (): void => {
      leaving = true;
      this.#save();
    };
    addEventListener("pagehide", leave);
    const end = await this.follow(open, (event) => {
      if (event.type === "start") {
        onStart?.();
        leg.streamId ??= event.streamId;
        this.#legs.push(leg);
        this.#save();
      }
      leg.events.push(event);
      this.#show(event);
    }, streamId);
    removeEventListener("pagehide", leave);
    if (leaving) return end;
    const { message } = Object(end.error);
    leg.end = {
      ...end,
      error: message && { message, code: codeOf(end.error) },
    };
    this.#save();
    return end;
  }

  #show(event: ClientEvent): void {
    if (event.type === "start") {
      this.checkpointId = event.checkpointId ?? this.checkpointId;
      this.outcome.replaceChildren();
      this.timeline.settle("running");
    } else if (event.type === "workflow" || event.type === "swarm") {
      this.take(event.event, event.data);
    }
  }

  #conclude(end: LegEnd, last: boolean): void {
    const { state, finish, error } = end;
    this.timeline.settle(state);
    if (finish?.usage) this.timeline.total(finish.usage);
    if (state === "failed") this.outcome.append(problem(error));
    if (state === "stopped") {
      this.outcome.append(
        note(end === LEFT ? Object(error).message : "Stopped."),
      );
    }
    this.settle(end);
    if (!last) return;
    this.setState(state);
    if (state !== "paused") return;
    this.ask(
      finish!,
      (answers) =>
        this.resume((options) =>
          client.runs.streamResume(finish!, answers, options)
        ),
    );
  }

  /** If the events do not fit, what is needed to go on with the run still may. */
  #save(): void {
    if (this.#caller !== callers || keep(this.#key, this.#legs)) return;
    const bare = this.#legs.slice(-1)
      .map((leg) => ({ ...leg, events: leg.events.slice(0, 1) }));
    keep(this.#key, bare);
  }
}
