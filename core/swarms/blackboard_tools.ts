/**
 * The tools with which agents use the blackboard.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import type { ToolSpec } from "./tool_spec.ts";

const section = { type: "string", description: "The section's name." };

const read: ToolSpec<{ section?: string; key?: string }> = {
  name: "read_blackboard",
  description:
    "Reads a section of the state that the team shares, or one key of it. With no section, lists them.",
  optional: { section, key: { type: "string" } },
  act({ session: { blackboard } }, { section, key }) {
    if (!section) return { sections: blackboard.getSections() };
    const data = blackboard.read(section);
    if (!key) return { section, data };
    if (typeof data === "object" && data && Object.hasOwn(data, key)) {
      return { section, key, data: data[key as keyof object] };
    }
    throw failure("NOT_FOUND", `Section "${section}" has no key "${key}".`);
  },
};

const write: ToolSpec<{ section: string; data: unknown; merge?: boolean }> = {
  name: "write_blackboard",
  description:
    "Replaces a section of the state that the team shares. With merge, sets only the given keys of an object.",
  required: { section, data: { description: "Any JSON value." } },
  optional: { merge: { type: "boolean" } },
  changes: "blackboard",
  act({ session: { blackboard }, name }, { section, data, merge }) {
    if (merge && blackboard.has(section)) {
      const earlier = blackboard.read(section);
      if (!isObject(earlier) || !isObject(data)) {
        throw failure("TOOL_INVALID_ARGS", "Only objects can be merged.");
      }
      data = { ...earlier, ...data };
    }
    blackboard.write(section, data, name);
    return "Written.";
  },
};

const append: ToolSpec<{ section: string; item: unknown }> = {
  name: "append_blackboard",
  description: "Adds an item to a list in the state that the team shares.",
  required: { section, item: { description: "Any JSON value." } },
  changes: "blackboard",
  act({ session, name }, { section, item }) {
    session.blackboard.append(section, item, name);
    return "Added.";
  },
};

/** Given to every member when the blackboard is on. */
export const BLACKBOARD_TOOLS: readonly ToolSpec[] = [read, write, append];
