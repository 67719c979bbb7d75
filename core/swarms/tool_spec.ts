/**
 * Tools that a swarm lends to an agent for one turn.
 * @module
 */

import { type AnyTool, tool } from "../agents/tool.ts";
import type { ToolContext } from "../agents/tool_context.ts";
import type { JsonSchema } from "../protocol/json.ts";
import type { Session } from "./session.ts";

/** Who is using a tool. */
export interface Seat {
  /** Their run. */
  session: Session;
  /** The member whose turn it is, even when another stands in. */
  name: string;
  /** The turn's key. */
  key: string;
  /** Those who delegated down to this turn, outermost first. */
  above: readonly string[];
}

/** A tool before it is given to anybody. */
export interface ToolSpec<Args = never> {
  /** What the model calls. */
  name: string;
  /** What the model is told. */
  description: string;
  /** The schemas of the arguments that must be given. */
  required?: Record<string, JsonSchema>;
  /** The schemas of the others. */
  optional?: Record<string, JsonSchema>;
  /** What `act` changes, which it then does synchronously, and once per call. */
  changes?: "run" | "blackboard";
  /** Does the work. */
  act: (seat: Seat, args: Args, context: ToolContext) => unknown;
}

const compiled = new WeakMap<ToolSpec, AnyTool>();

/** Makes a seat's own copy of a tool. Its schema is compiled only once. */
export function lend(spec: ToolSpec, seat: Seat): AnyTool {
  const { session } = seat;
  const execute = async (
    args: never,
    context: ToolContext,
  ): Promise<unknown> => {
    const act = (): unknown => spec.act(seat, args, context);
    if (!spec.changes) return act();
    // A change sends an event, and a reader who is behind must not be sent more.
    await session.reporter.behind;
    const key = `tool:${context.idempotencyKey}`;
    return spec.changes === "run"
      ? session.remember(key, act)
      : session.home.change(key, act);
  };
  return { ...compile(spec), execute };
}

function compile(spec: ToolSpec): AnyTool {
  const { name, description, required = {}, optional } = spec;
  const made = compiled.get(spec) ?? tool({
    name,
    description,
    parameters: {
      type: "object",
      properties: { ...required, ...optional },
      required: Object.keys(required),
    },
    // All that it does is journaled, and bounded by the run's deadline.
    idempotent: true,
    timeout: Infinity,
    execute: () => {},
  });
  compiled.set(spec, made);
  return made;
}
