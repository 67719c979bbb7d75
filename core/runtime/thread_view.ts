/**
 * Threads and messages as their owners are shown them.
 * @module
 */

import {
  type FileReference,
  type InputPart,
  resultText,
  type StoredMessage,
} from "../agents/messages.ts";
import type { JsonObject } from "../protocol/json.ts";
import type {
  MediaPart,
  Role,
  TextPart,
  ToolCall,
} from "../protocol/message.ts";
import type { Pause } from "../protocol/run.ts";
import type { LiveStream } from "../runs/live_stream.ts";
import type { Verdict } from "../runs/waits.ts";

/** A part of a stored message. Pictures have the server contract's own two forms. */
export type ThreadPart =
  | TextPart
  | { type: "image_url"; image_url: { url: string } }
  | {
    type: "image_base64";
    image_base64: { data: string; media_type?: string };
  }
  | MediaPart
  | FileReference;

/** One message of a thread. */
export interface ThreadMessage {
  /** Pass it as `fromMessageId` to edit or regenerate from here. */
  id: string;
  /** Epoch milliseconds. */
  createdAt: number;
  /** Who it is from. */
  role: Role;
  /** For a tool: its result as text or JSON, or `{"error":…}`. */
  content: string | ThreadPart[];
  /** An estimate of its size. */
  tokenCount: number;
  /** What was posted with it. `interrupted: true` marks a reply that was cut off. */
  metadata?: JsonObject;
  /** The assistant's reasoning. */
  reasoning?: string;
  /** What the model made, or what a tool attached to its result. */
  media?: MediaPart[];
  /** The assistant's calls. */
  toolCalls?: ToolCall[];
  /** The call that a tool message answers. */
  toolCallId?: string;
  /** That call's tool. */
  name?: string;
  /** Why that call has no result. */
  error?: string;
  /** The decision on that call, if it needed one. */
  decision?: Verdict;
  /** The thread's {@link ThreadView.streamId} has this message too, so show only one of the two. */
  streamed?: true;
}

/** A thread, or a page of one, with what it waits for. */
export interface ThreadView extends Partial<Pause> {
  /** Its id. */
  id: string;
  /** Oldest first. */
  messages: ThreadMessage[];
  /** Epoch milliseconds. */
  createdAt: number;
  /** Epoch milliseconds. */
  updatedAt: number;
  /** The agent that ran on it last. */
  agent?: string;
  /** A run has it now. */
  running?: true;
  /** That run's resumable stream. */
  streamId?: string;
  /** Its paused swarm runs. Resuming one with no answers shows what it waits for. */
  pausedRunIds?: string[];
  /** Gives the messages before these. */
  nextCursor?: string;
}

/** A thread in a listing. */
export interface ThreadSummary {
  /** Its id. */
  id: string;
  /** The start of its first user message. */
  title?: string;
  /** The agent that ran on it last. */
  agent?: string;
  /** `paused` while a call or question waits. */
  status: "idle" | "running" | "paused";
  /** Epoch milliseconds. */
  createdAt: number;
  /** Epoch milliseconds. */
  updatedAt: number;
}

/** Shows a page of messages, marking those that the thread's live stream repeats. */
export function viewMessages(
  messages: (StoredMessage & { seq?: number })[],
  live: LiveStream | undefined,
): ThreadMessage[] {
  // The results of calls that were made before the stream began stay with those calls.
  const earlierCalls = new Set<string | undefined>();
  return messages.map((message) => {
    const view = viewMessage(message);
    if (!live) return view;
    const { role, toolCalls, toolCallId } = view;
    if (message.seq! <= live.after) {
      toolCalls?.forEach(({ id }) => earlierCalls.add(id));
    } else if (
      role === "assistant" || (role === "tool" && !earlierCalls.has(toolCallId))
    ) view.streamed = true;
    return view;
  });
}

/** Shows a message, without what only providers and the runtime need. */
function viewMessage(message: StoredMessage): ThreadMessage {
  const { id, createdAt, role, content, tokenCount, metadata, toolCalls } =
    message;
  const view: ThreadMessage = {
    id,
    createdAt,
    role,
    content: typeof content === "string" ? content : content.map(viewPart),
    tokenCount,
  };
  const reasoning = message.reasoning?.map(({ text }) => text).join("");
  if (metadata) view.metadata = metadata;
  if (reasoning) view.reasoning = reasoning;
  if (message.media) view.media = message.media;
  if (toolCalls) view.toolCalls = toolCalls;
  if (!message.toolResults) return view;
  const [toolResult] = message.toolResults;
  const { toolCallId, toolName: name, error } = toolResult;
  return {
    ...view,
    content: resultText(toolResult),
    toolCallId,
    name,
    ...error !== undefined && { error },
    ...message.call?.verdict && { decision: message.call.verdict },
  };
}

function viewPart(part: InputPart): ThreadPart {
  if (part.type !== "image" || "fileId" in part) return part;
  const { url, data, mediaType: media_type } = part;
  return data === undefined
    ? { type: "image_url", image_url: { url: url! } }
    : { type: "image_base64", image_base64: { data, media_type } };
}
