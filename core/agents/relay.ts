/**
 * Carries a model's text and reasoning to the run's sink.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import type { Message } from "../protocol/message.ts";
import type { Scope } from "../runs/run.ts";
import type { AnyAgent } from "./agent.ts";
import { badHookResult } from "./input_guard.ts";
import { OutputGuard } from "./output_guard.ts";
import { runContext } from "./tool_context.ts";

/** An assistant's message as it comes from the client. */
export type Reply = Message & { content: string };

/** One attempt's way to the sink. */
export interface Relay {
  /** Whether the sink has had any of it. */
  shown: boolean;
  /** Takes a chunk. */
  chunk(chunk: StreamChunk): void;
  /** Follows each read. */
  flush(): void | Promise<void>;
  /** Gives the whole reply as it may be stored. */
  finish(reply: Reply): Reply | Promise<Reply>;
  /** Gives the text that may be stored of a reply that was cut off. */
  cut(reply: Reply | undefined): string;
}

/** Chooses the relay for an agent. With no `output` hook, chunks pass as they are. */
export function relayFor(scope: Scope, agent: AnyAgent): Relay {
  return agent.config.hooks?.output
    ? guardedRelay(scope, agent)
    : new DirectRelay(scope);
}

class DirectRelay implements Relay {
  shown = false;
  readonly #sink: Scope["sink"];

  constructor({ sink }: Scope) {
    this.#sink = sink;
  }

  chunk(chunk: StreamChunk): void {
    if (chunk.type !== "text-delta" && chunk.type !== "reasoning-delta") return;
    if (!this.#sink || chunk.index) return;
    this.shown = true;
    this.#sink.event(chunk);
  }

  flush(): void | Promise<void> {
    return this.#sink?.flush?.();
  }

  finish(reply: Reply): Reply {
    return reply;
  }

  cut(reply: Reply | undefined): string {
    return reply?.content ?? "";
  }
}

function guardedRelay(scope: Scope, agent: AnyAgent): Relay {
  const { sink, stopper } = scope;
  const { output, outputWindow = Infinity } = agent.config.hooks!;
  const context = runContext(scope, agent);
  let over = false;
  const check = async (text: string): Promise<string> => {
    const passed = await stopper.race(output!(text, context)) ?? text;
    if (typeof passed !== "string") throw badHookResult(agent, "output");
    return passed;
  };
  const show = (
    event: Parameters<NonNullable<typeof sink>["event"]>[0],
  ): void => {
    if (!sink || over) return;
    relay.shown = true;
    sink.event(event);
  };
  const reasoning = new OutputGuard(
    check,
    outputWindow,
    (reasoningDelta) => show({ type: "reasoning-delta", reasoningDelta }),
  );
  const text = new OutputGuard(check, outputWindow, async (textDelta) => {
    await reasoning.end();
    show({ type: "text-delta", textDelta });
  });
  let pumping: Promise<void> = Promise.resolve();

  const relay: Relay = {
    shown: false,
    chunk(chunk) {
      if (chunk.index) return;
      if (chunk.type === "text-delta") text.push(chunk.textDelta);
      if (chunk.type === "reasoning-delta") {
        reasoning.push(chunk.reasoningDelta);
      }
    },
    flush: () =>
      pumping = pumping.then(async () => {
        await reasoning.pump();
        await text.pump();
        await sink?.flush?.();
      }),
    async finish(reply) {
      await stopper.race(pumping);
      await reasoning.end();
      await text.end();
      sink?.flush?.()?.catch(() => {});
      const guarded = { ...reply, content: text.released };
      const thought = reply.reasoning?.map((block) => block.text).join("") ??
        "";
      if (thought === reasoning.released) return guarded;
      // The signed blocks hold the words that the hook took out.
      return {
        ...guarded,
        reasoning: [{ text: reasoning.released }],
        replay: undefined,
      };
    },
    cut() {
      over = true;
      return text.released;
    },
  };
  return relay;
}
