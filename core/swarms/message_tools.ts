/**
 * The tools with which agents write to each other.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { MessagingConfig, Outgoing } from "./message_bus.ts";
import type { Seat, ToolSpec } from "./tool_spec.ts";

const content = { type: "string", minLength: 1 };
const channel = { type: "string", minLength: 1, maxLength: 100 };

function post(
  { session, name, key }: Seat,
  draft: Omit<Outgoing, "from">,
): object {
  const message = session.messageBus.send({ from: name, ...draft }, key);
  session.reporter.message(message);
  return { messageId: message.id };
}

const send: ToolSpec<{ to: string; content: string; type?: Outgoing["type"] }> =
  {
    name: "send_message",
    description:
      "Leaves a message for a teammate, who can read it in their turn.",
    required: { to: { type: "string", description: "Their name." }, content },
    optional: {
      type: { type: "string", enum: ["request", "notification", "error"] },
    },
    changes: "run",
    act: (seat, { to, content, type = "request" }) =>
      post(seat, { to, content, type }),
  };

const reply: ToolSpec<{ messageId: string; content: string }> = {
  name: "reply_to_message",
  description: "Answers a message that you have read.",
  required: { messageId: { type: "string" }, content },
  changes: "run",
  act(seat, { messageId, content }) {
    const to = seat.session.messageBus.senderOf(messageId, seat.name);
    if (!to) throw failure("NOT_FOUND", "You have no message with that id.");
    const metadata = { replyTo: messageId };
    return post(seat, { to, content, type: "response", metadata });
  },
};

const read: ToolSpec = {
  name: "read_messages",
  description: "Gives your unread messages, and how many more are waiting.",
  changes: "run",
  act: ({ session: { messageBus }, name }) => ({
    messages: messageBus.takeUnread(name)
      .map(({ swarmId: _swarmId, timestamp: _timestamp, ...message }) =>
        message
      ),
    unread: messageBus.countUnread(name),
  }),
};

const broadcast: ToolSpec<{ content: string }> = {
  name: "broadcast_message",
  description: "Leaves a message for every teammate.",
  required: { content },
  changes: "run",
  act: (seat, { content }) => post(seat, { content, type: "notification" }),
};

const publish: ToolSpec<{ content: string; channel?: string }> = {
  name: "broadcast_message",
  description:
    "Leaves a message for a channel's subscribers, or with no channel for every teammate.",
  required: { content },
  optional: { channel },
  changes: "run",
  act: (seat, { content, channel }) =>
    post(seat, { content, type: "notification", ...(channel && { channel }) }),
};

const subscribe: ToolSpec<{ channel: string }> = {
  name: "subscribe_channel",
  description:
    "Adds a channel's messages to those that read_messages gives you.",
  required: { channel },
  changes: "run",
  act({ session, name }, { channel }) {
    session.messageBus.subscribe(name, channel);
    return "Subscribed.";
  },
};

/** The tools of a protocol. */
export function messageTools(
  protocol: MessagingConfig["protocol"],
): ToolSpec[] {
  const direct = [send, reply, read];
  if (protocol === "direct") return direct;
  return [
    ...direct,
    ...protocol === "pub-sub" ? [publish, subscribe] : [broadcast],
  ];
}
