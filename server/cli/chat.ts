/**
 * `cognikit chat`: a conversation with one of the config's agents.
 * @module
 */

import process from "node:process";
import type { Agent } from "../../core/agents/agent.ts";
import type { AgentResult } from "../../core/agents/answer.ts";
import type { AgentOptions } from "../../core/agents/start.ts";
import { generateId } from "../../core/protocol/id.ts";
import type { Cogitator } from "../../core/runtime/cogitator.ts";
import { Keyboard } from "./keyboard.ts";
import { problem, report, UsageError } from "./problems.ts";
import { checkModels, LOCAL_USER, openProject } from "./project.ts";
import { answer } from "./questions.ts";
import { print, type Style, visibleJson } from "./terminal.ts";
import { type Invocation, setting } from "./usage.ts";

/** How much of a tool's arguments or result is shown. An approval shows all. */
const GLIMPSE = 300;
/** Codes that refuse an answer and leave the pause as it was. */
const BAD_ANSWER =
  /^(INVALID_INPUT|TOOL_INVALID_ARGS|VALIDATION_ERROR|INTERRUPT_\w+)$/;
const END_OF_INPUT = Symbol("end of input");
const AS_USER = { userId: LOCAL_USER };

/** Talks until the input ends. @returns 1 if a run from piped input failed, 130 after Ctrl-C. */
export async function chat({ flags, argument }: Invocation): Promise<number> {
  const { cogitator, agents = {} } = (await openProject(flags)).options;
  const earlier = setting(flags, "thread");
  const thread = earlier
    ? await cogitator.threads.get(earlier, AS_USER)
    : undefined;
  const names = Object.keys(agents);
  const name = argument ?? thread?.agent ??
    (names.length === 1 ? names[0] : "");
  if (names.length === 0) {
    throw problem("The config has no agents. Add one under agents.");
  }
  if (!names.includes(name)) {
    throw new UsageError(
      `${name ? `There is no agent "${name}". ` : ""}Name one of: ${
        names.join(", ")
      }.`,
    );
  }
  const models = checkModels(cogitator, [agents[name]]);
  const threadId = earlier ?? generateId("thread");
  print(`${name}${models.length ? ` on ${models.join(", ")}` : ""}. `, "bold");
  print("Ctrl-C stops a run, and Ctrl-D leaves.\n", "dim");
  if (thread) {
    print(`The thread has ${thread.messages.length} messages.\n`, "dim");
  }

  const conversation = new Conversation(
    cogitator,
    agents[name] as Agent,
    name,
    threadId,
  );
  const code = await conversation.hold();
  await cogitator.close();
  print(`To go on: cognikit chat ${name} --thread ${threadId}\n`, "dim");
  return code;
}

class Conversation {
  readonly #cogitator: Cogitator;
  readonly #agent: Agent;
  readonly #name: string;
  readonly #threadId: string;
  readonly #keyboard = new Keyboard(() => this.#turn.abort());
  #turn = new AbortController();
  /** The style of the line that is being streamed, if one is. */
  #open: Style | "plain" | undefined;
  #failed = false;
  #terminated = false;

  constructor(
    cogitator: Cogitator,
    agent: Agent,
    name: string,
    threadId: string,
  ) {
    this.#cogitator = cogitator;
    this.#agent = agent;
    this.#name = name;
    this.#threadId = threadId;
  }

  /** Gives the exit code. */
  async hold(): Promise<number> {
    process.once("SIGTERM", () => {
      this.#terminated = true;
      this.#turn.abort();
    });
    try {
      await this.#attempt(() => this.#settle());
      for (;;) {
        const input = await this.#ask(">");
        if (!input) continue;
        await this.#attempt(async () => {
          const options = {
            ...this.#options(),
            input,
            threadId: this.#threadId,
          };
          await this.#show(this.#cogitator.run(this.#agent, options));
          await this.#settle();
        });
      }
    } catch (error) {
      if (this.#turn.signal.aborted) return this.#terminated ? 143 : 130;
      if (error !== END_OF_INPUT) throw error;
      return this.#failed && !this.#keyboard.interactive ? 1 : 0;
    } finally {
      this.#keyboard.close();
    }
  }

  /** Does one turn's work. The conversation outlives its failure, and Ctrl-C. */
  async #attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (error === END_OF_INPUT || this.#terminated) throw error;
      if (this.#turn.signal.aborted) {
        // This declines whatever waits.
        await this.#cogitator.threads.cancel(this.#threadId, AS_USER);
        print("Stopped.\n", "dim");
      } else {
        this.#failed = true;
        report(error);
      }
    }
    if (!this.#terminated) this.#turn = new AbortController();
  }

  /** Answers the thread's pauses until it has none. */
  async #settle(): Promise<void> {
    for (;;) {
      const thread = await this.#cogitator.threads.get(this.#threadId, {
        ...AS_USER,
        limit: 1,
      });
      const answers = await answer(thread, (prompt) => {
        this.#keyboard.discard();
        return this.#ask(prompt);
      });
      if (!answers) return;
      const options = { ...this.#options(), ...answers };
      await this.#show(
        this.#cogitator.resume(this.#agent, this.#threadId, options),
      )
        .catch((error) => {
          if (!BAD_ANSWER.test(error?.code)) throw error;
          report(error);
        });
    }
  }

  async #ask(prompt: string): Promise<string> {
    const line = await this.#keyboard.ask(prompt, this.#turn.signal);
    if (line === undefined) throw END_OF_INPUT;
    return line;
  }

  #options(): AgentOptions {
    return {
      ...AS_USER,
      servedAs: this.#name,
      signal: this.#turn.signal,
      onToken: (text) => this.#stream(text),
      onReasoning: (text) => this.#stream(text, "dim"),
      onToolCall: (call) =>
        this.#note(`calls ${call.name} ${visibleJson(call.arguments)}`),
      onToolResult: ({ result, error }) =>
        this.#note(
          `gets ${visibleJson(error === undefined ? result : { error })}`,
        ),
    };
  }

  async #show(run: Promise<AgentResult>): Promise<void> {
    const { truncated, blocked, iterationLimitReached } = await run.finally(
      () => this.#endLine(),
    );
    if (truncated) this.#note("The answer was cut at the token limit.");
    if (blocked) this.#note("The provider withheld the answer.");
    if (iterationLimitReached) this.#note("The agent reached maxIterations.");
  }

  #stream(text: string, style?: Style): void {
    if (this.#open !== (style ?? "plain")) this.#endLine();
    this.#open = style ?? "plain";
    print(text, style);
  }

  #note(text: string): void {
    this.#endLine();
    const glimpse = text.length > GLIMPSE ? `${text.slice(0, GLIMPSE)}…` : text;
    print(`  ${glimpse.replaceAll("\n", " ")}\n`, "dim");
  }

  #endLine(): void {
    if (this.#open) print("\n");
    this.#open = undefined;
  }
}
