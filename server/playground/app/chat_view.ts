/**
 * A conversation with an agent.
 * @module
 */

import type { Pause } from "../../../core/protocol/run.ts";
import type {
  ThreadMessage,
  ThreadView,
} from "../../../core/runtime/thread_view.ts";
import { recordLeg, recordStored } from "./agent_steps.ts";
import { client } from "./connection.ts";
import { button, form, h, isTouched } from "./dom.ts";
import { RunTimeline } from "./timeline.ts";
import { textOf, Transcript } from "./transcript.ts";
import { codeOf, note, problem } from "./values.ts";
import {
  type Finish,
  leavesPause,
  type LegEnd,
  type Open,
  View,
} from "./view.ts";

const PAGE = 60;
const POLL_MS = 1_000;

/** An entry of `GET /agents`. */
export type AgentInfo = Awaited<
  ReturnType<typeof client.agents.list>
>["agents"][number];

/** What a conversation tells the page. */
export interface ChatListener {
  /** A new conversation has got its thread. */
  began(view: ChatView, threadId: string, title: string): void;
  /** A run has begun or ended. */
  changed(): void;
}

function remarksOn(finish: Finish): string[] {
  return [
    finish.truncated && "The answer was cut at a token limit.",
    finish.blocked && `The provider withheld the answer (${finish.blocked}).`,
    finish.iterationLimitReached && "The agent reached its maxIterations.",
    finish.structuredError,
  ].flatMap((remark) => remark || []);
}

/** One thread, or none until the first message. */
export class ChatView extends View {
  readonly #agent: string;
  readonly #listener: ChatListener;
  readonly #messages = h("div.stack");
  readonly #input: HTMLTextAreaElement;
  #transcript = new Transcript();
  #timeline: RunTimeline | undefined;
  #threadId: string | undefined;
  /** The id of the newest stored message that is shown, or `""` if the server stores none. */
  #newest: string | undefined | Promise<string | undefined>;
  /** Counts legs and reads, so that a slow read cannot draw over what came after it. */
  #turn = 0;

  /** Shows `threadId`, or else a new conversation. */
  constructor(
    agent: AgentInfo,
    threadId: string | undefined,
    listener: ChatListener,
  ) {
    super(true);
    this.#agent = agent.name;
    this.#threadId = threadId;
    this.#listener = listener;
    this.#input = h("textarea", {
      rows: 1,
      ariaLabel: "Message",
      placeholder: `Message ${agent.name}`,
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) {
          return;
        }
        event.preventDefault();
        this.#send();
      },
    });
    const tools = agent.tools.map((name) => h("code", {}, name));
    this.#messages.append(this.#transcript.element);
    this.content.append(
      h(
        "div.welcome",
        { hidden: threadId !== undefined },
        h("h2", {}, agent.name),
        note(agent.description ?? "Send a message to start a thread."),
        h("div.choices", {}, ...tools),
      ),
      this.#messages,
      this.waits,
    );
    this.element.append(form(
      "composer",
      () => this.#send(),
      this.#input,
      h("button.primary.send", {}, "Send"),
      this.stopButton,
    ));
  }

  /** Catches up with the thread, which may have changed elsewhere. */
  shown(): void {
    if (this.#threadId && !this.busy) this.#read();
  }

  /** Focuses the message box. */
  focus(): void {
    if (!isTouched()) this.#input.focus();
  }

  async #send(): Promise<void> {
    const input = this.#input.value;
    if (this.busy || !input.trim()) return;
    this.#input.value = "";
    this.focus();
    this.pinned = true;
    const bubble = this.#transcript.said(input);
    const waiting = [...this.waits.children]
      .filter(({ role }) => role !== "alert");
    this.waits.replaceChildren();
    const request = { input, threadId: this.#threadId };
    let began = false;
    const end = await this.#leg(
      (options) => client.agents.stream(this.#agent, request, options),
      (threadId) => {
        began = true;
        this.#transcript.abandonCalls();
        this.#timeline = this.addTimeline(input.slice(0, 200));
        if (this.#threadId || !threadId) return;
        this.#threadId = threadId;
        this.#listener.began(this, threadId, input);
      },
    );
    if (began) return this.#conclude(end);
    // Nothing was stored, so the words go back where they can be sent again.
    bubble.remove();
    this.#input.value = input + this.#input.value;
    this.waits.replaceChildren(...waiting, problem(end.error));
  }

  /** Shows a leg. `progressed` says whether anything came after its `start`. */
  async #leg(
    open: Open,
    onStart?: (threadId?: string) => void,
    streamId?: string,
  ): Promise<LegEnd & { progressed: boolean }> {
    this.#turn++;
    let record: ReturnType<typeof recordLeg> | undefined;
    let events = 0;
    const end = await this.follow(open, (event) => {
      if (event.type === "start") {
        onStart?.(event.threadId);
        this.#timeline ??= this.addTimeline("Run");
        this.#timeline.settle("running");
        record = recordLeg(this.#timeline);
      }
      // By now the run has stored the user's message, which titles the thread.
      if (++events === 2) this.#listener.changed();
      this.#transcript.take(event);
      record?.(event);
    }, streamId);
    if (record && events === 1 && leavesPause(end)) this.#timeline!.retract();
    if (record) this.#timeline!.settle(end.state, performance.now());
    return { ...end, progressed: events > 1 };
  }

  #conclude({ state, finish, error }: LegEnd): void {
    const transcript = this.#transcript;
    transcript.settle(state);
    if (state === "failed") transcript.add(problem(error));
    if (state === "stopped") transcript.add(note("Stopped."));
    for (const text of finish ? remarksOn(finish) : []) {
      transcript.add(note(text));
    }
    if (state === "paused") this.#ask(finish!);
    this.#listener.changed();
    this.#newest = client.threads.get(this.#threadId!, { limit: 1 })
      .then(({ messages }) => messages[0]?.id, () => "");
  }

  #ask(pause: Partial<Pause>): void {
    const paused = { threadId: this.#threadId };
    this.ask(pause, async (answers) => {
      this.pinned = true;
      this.#transcript.decided(answers.decisions);
      const end = await this.#leg((options) =>
        client.agents.streamResume(this.#agent, paused, answers, options)
      );
      if (!end.progressed && leavesPause(end)) {
        this.#timeline?.settle("paused");
        return end.error;
      }
      if (codeOf(end.error) !== "RUN_NOT_PAUSED") return this.#conclude(end);
      this.#newest = undefined;
      await this.#read();
      this.#transcript.add(note("That had been answered elsewhere."));
    });
  }

  /** Draws what is stored, and joins the thread's run if it has one. */
  async #read(attach = true): Promise<void> {
    const turn = ++this.#turn;
    const known = await this.#newest;
    let thread: ThreadView;
    try {
      thread = await client.threads.get(this.#threadId!, { limit: PAGE });
    } catch (error) {
      if (turn !== this.#turn || known === "") return;
      if (this.busy) this.setState(undefined);
      return this.waits.replaceChildren(problem(error));
    }
    if (turn !== this.#turn) return;
    const streamId = attach ? thread.streamId : undefined;
    const newest = thread.messages.at(-1)?.id;
    const same = known !== undefined && newest === known && !streamId;
    if (same && !thread.running && !this.busy) return;
    if (!same) this.#draw(thread, streamId !== undefined);
    this.#newest = newest;
    if (streamId) return this.#attach(streamId);
    if (thread.running) return this.#watch(attach);
    this.#transcript.settle(thread.pauseId ? "paused" : "done");
    this.waits.replaceChildren();
    if (this.busy) this.#listener.changed();
    this.setState(undefined);
    if (thread.pauseId) this.#ask(thread);
  }

  async #attach(streamId: string): Promise<void> {
    this.waits.replaceChildren();
    this.#timeline = this.addTimeline("The run under way");
    this.#timeline.remark("Joined late: earlier steps show no true time.");
    const end = await this.#leg(
      (options) => client.streams.attach(streamId, options),
      undefined,
      streamId,
    );
    if (!/^STREAM_|NOT_FOUND/.test(`${codeOf(end.error)}`)) {
      return this.#conclude(end);
    }
    // The log no longer has the start of the run, but the thread has.
    this.#newest = undefined;
    await this.#read(false);
  }

  /** A run that cannot be joined shows a step at a time, as it is stored. */
  #watch(attach: boolean): void {
    const turn = this.#turn;
    if (!this.busy) {
      this.setState("running", () => client.threads.cancel(this.#threadId!));
      this.waits.replaceChildren(
        note("A run is under way. This is what it has stored so far."),
      );
    }
    setTimeout(() => turn === this.#turn && this.#read(attach), POLL_MS);
  }

  #draw(thread: ThreadView, joining: boolean): void {
    const messages = thread.messages
      .filter(({ streamed }) => !(joining && streamed));
    this.#messages.replaceChildren();
    this.timelines.replaceChildren();
    this.#timeline = undefined;
    this.#transcript = this.#prepend(messages, thread.nextCursor);
  }

  /** Puts a page of messages above those that are shown. */
  #prepend(messages: ThreadMessage[], cursor?: string): Transcript {
    // A run that began on an earlier page is shown with it, results beside their calls.
    const start = messages.findIndex(({ role }) => role === "user");
    const firstWhole = start >= 0
      ? start
      : messages.findIndex(({ role }) => role !== "tool");
    const held = messages.splice(0, cursor ? Math.max(0, firstWhole) : 0);
    const transcript = new Transcript();
    const runs: ThreadMessage[][] = [];
    for (const message of messages) {
      transcript.stored(message);
      if (message.role === "user") runs.unshift([]);
      runs[0]?.push(message);
    }
    for (const run of runs.filter(({ length }) => length > 1)) {
      const timeline = new RunTimeline(textOf(run[0]).slice(0, 200));
      recordStored(timeline, run);
      this.timelines.append(timeline.element);
    }
    this.#messages.prepend(transcript.element);
    if (cursor) this.#messages.prepend(this.#earlier(cursor, held));
    return transcript;
  }

  #earlier(cursor: string, held: ThreadMessage[]): HTMLElement {
    let asked = false;
    const more = button("Show earlier messages", async () => {
      if (asked) return;
      asked = true;
      try {
        const query = { limit: PAGE, cursor };
        const page = await client.threads.get(this.#threadId!, query);
        if (!more.isConnected) return;
        const reading = more.nextElementSibling as HTMLElement;
        more.remove();
        this.pinned = false;
        this.#prepend([...page.messages, ...held], page.nextCursor)
          .abandonCalls();
        reading.tabIndex = -1;
        reading.focus({ preventScroll: true });
        reading.scrollIntoView();
      } catch (error) {
        asked = false;
        this.waits.append(problem(error));
      }
    });
    return more;
  }
}
