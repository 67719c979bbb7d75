/**
 * What the views of agents, workflows and swarms share: their panes, and
 * following one leg of a run from its request to its end.
 * @module
 */

import type {
  ClientEvent,
  ClientStream,
} from "../../../core/http/client_types.ts";
import type { Answers, Pause } from "../../../core/protocol/run.ts";
import { client } from "./connection.ts";
import { button, h, isTyping, type State } from "./dom.ts";
import { pauseForm } from "./pause_form.ts";
import { RunTimeline } from "./timeline.ts";
import { codeOf, problem } from "./values.ts";

/** Sends a leg's request. */
export type Open = (options: { signal: AbortSignal }) => ClientStream;

/** The last event of a leg that did not fail. */
export type Finish = Extract<ClientEvent, { type: "finish" }>;

/** How a leg ended. */
export interface LegEnd {
  /** Never `running`. */
  state: State;
  /** Set if it is done or paused. */
  finish?: Finish;
  /** Set if it failed or was stopped. */
  error?: unknown;
}

const ANNOUNCEMENTS: Record<State, string> = {
  running: "Running",
  done: "Finished",
  paused: "Waiting for you",
  failed: "Failed",
  stopped: "Stopped",
};

/** Pixels from the end within which the pane follows new content. */
const NEAR_END = 40;

/** A view goes on with its run while another is shown. */
export abstract class View {
  /** The middle pane. */
  readonly element: HTMLElement;
  /** The runs' timelines, the latest first. */
  readonly timelines: HTMLElement = h("div.timelines.stack");
  /** Says how the run is doing, to screen readers too. */
  readonly status: HTMLElement = h("span.badge", { role: "status" });

  /** What scrolls. */
  protected readonly content: HTMLElement = h("div.content.stack");
  /** Holds the pause's form. The view puts it in its content. */
  protected readonly waits: HTMLElement = h("div.stack");
  /** Shown while there is a run to stop. */
  protected readonly stopButton: HTMLButtonElement = button(
    "Stop",
    () => this.stop(),
    "danger",
  );
  /** Whether the pane keeps its end in sight. */
  protected pinned = false;

  readonly #scroller = h("div.scroller", {}, this.content);
  #stop: (() => unknown) | undefined;
  #scrollTop = 0;

  /** With `follows`, the pane starts at its end and stays there until the reader scrolls up. */
  constructor(follows: boolean) {
    const scroller = this.#scroller;
    this.element = h("div.view", {}, scroller);
    this.stopButton.hidden = true;
    if (!follows) return;
    this.pinned = true;
    scroller.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = scroller;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END) {
        this.pinned = true;
      } else if (scrollTop < this.#scrollTop) this.pinned = false;
      this.#scrollTop = scrollTop;
    };
    const sizes = new ResizeObserver(() => {
      if (this.pinned) scroller.scrollTop = scroller.scrollHeight;
    });
    sizes.observe(this.content);
    sizes.observe(scroller);
  }

  /** It has been put on the page. */
  abstract shown(): void;

  /** Puts the focus where the user would begin. */
  abstract focus(): void;

  /** Whether it has a run going. */
  get busy(): boolean {
    return this.#stop !== undefined;
  }

  /** Stops its run, if it has one. */
  async stop(): Promise<void> {
    try {
      await this.#stop?.();
    } catch (error) {
      this.waits.replaceChildren(problem(error));
    }
  }

  /** Shows the run's state. A running one comes with the way to stop it. */
  protected setState(state: State | undefined, stop?: () => unknown): void {
    const stopping = document.activeElement === this.stopButton;
    this.#stop = stop;
    this.stopButton.hidden = !stop;
    this.element.dataset.state = this.status.dataset.state = state ?? "";
    this.status.textContent = state ? ANNOUNCEMENTS[state] : "";
    if (stopping && !stop) this.focus();
  }

  /** Starts the timeline of a new run. */
  protected addTimeline(title: string): RunTimeline {
    const timeline = new RunTimeline(title);
    this.timelines.prepend(timeline.element);
    return timeline;
  }

  /** Gives each event of a leg to `take`. It never rejects. */
  protected async follow(
    open: Open,
    take: (event: ClientEvent) => void,
    streamId?: string,
  ): Promise<LegEnd> {
    const line = new AbortController();
    // A resumable run outlives its connection, so hanging up would not stop it.
    this.setState(
      "running",
      () => streamId ? client.streams.cancel(streamId) : line.abort(),
    );
    let end: LegEnd = { state: "done" };
    try {
      for await (const event of open({ signal: line.signal })) {
        if (event.type === "start") streamId ??= event.streamId;
        take(event);
        if (event.type !== "finish") continue;
        const state = event.status === "paused" ? "paused" : "done";
        end = { state, finish: event };
      }
    } catch (error) {
      const state = codeOf(error) === "RUN_ABORTED" ? "stopped" : "failed";
      end = { state, error };
    }
    this.setState(end.state);
    return end;
  }

  /**
   * Shows what a run waits for.
   * @param resume Gives the error if the answers were refused. The form then comes back as it was left.
   */
  protected ask(
    pause: Partial<Pause>,
    resume: (answers: Answers) => Promise<unknown>,
  ): void {
    const show = (...parts: HTMLElement[]): void => {
      this.setState("paused");
      this.waits.replaceChildren(...parts);
      if (!isTyping()) form.querySelector("section")?.focus();
    };
    const form = pauseForm(pause, async (answers) => {
      this.waits.replaceChildren();
      const resumed = resume(answers);
      this.focus();
      const refusal = await resumed;
      if (refusal) show(form, problem(refusal));
    });
    show(form);
  }
}

/** Whether a resume that failed before any progress has left its pause as it was. */
export function leavesPause({ state, error }: LegEnd): boolean {
  return state === "failed" &&
    /INVALID|VALIDATION|EXPIRED|FORBIDDEN|UNAUTHORIZED|BUSY|TOO_LARGE|^UNAVAILABLE/
      .test(`${codeOf(error)}`) &&
    !codeOf(error)!.startsWith("LLM_");
}
