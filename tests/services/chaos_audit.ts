/**
 * Holds what callers were told, and the ledger, against the threads.
 * @module
 */

/**
 * @param runs A `Driver`'s.
 * @param threads Each thread's messages, by its id.
 * @returns A line for each broken promise.
 */
export function audit(runs, threads, entries) {
  const broken = [];
  const effects = Object.groupBy(entries("effect"), ({ tag }) => tag);
  const modelCalls = Object.groupBy(entries("model"), ({ tag }) => tag);
  const tagOf = ({ content }) => content.split(" ")[1];

  for (const run of runs) {
    const { tag, threadId, verb, acknowledged, approved, output, code } = run;
    const check = (holds, what) => holds || broken.push(`${what}: ${tag}`);
    const messages = threads.get(threadId);
    const asked = messages.filter(({ role }) => role === "user").map(tagOf);
    const copies = asked.filter((other) => other === tag).length;
    const times = effects[tag]?.length ?? 0;

    check(times <= 1, "an effect was repeated");
    check(
      times === 0 || verb === "act" || approved,
      "an effect had no approval",
    );
    check(
      times > 0 || !output?.startsWith("Done"),
      "an effect was only claimed",
    );
    if (code === "RUN_NOT_PAUSED") {
      check(times === 0, "a refused approval had an effect");
      check(asked.at(-1) !== tag, "a pause was lost with no later message");
    }
    check(copies <= 1, "a message was repeated");
    check(copies > 0 || !(acknowledged || times), "a message was lost");
    check(
      !output || messages.some(({ content }) => content === output),
      "an answer was lost",
    );
    check(
      !output ||
        messages.filter(({ content }) => content === output).length < 2,
      "an answer was repeated",
    );
    // A run that had its thread to itself saw all that came before it, and no more.
    const before = asked.slice(0, asked.indexOf(tag) + 1).join();
    check(
      (modelCalls[tag] ?? []).every(({ saw }) => saw.join() === before),
      "a run shared its thread",
    );
  }

  // The threads show the order of writes, and the ledger that of deeds.
  const overtaken = new Set();
  for (const { type, tag, saw } of entries()) {
    if (type === "model") saw.slice(0, -1).forEach((old) => overtaken.add(old));
    if (type === "effect" && overtaken.has(tag)) {
      broken.push(`an effect came after a later run had begun: ${tag}`);
    }
  }

  for (const [threadId, messages] of threads) {
    let current;
    for (const message of messages) {
      if (message.role === "user") current = tagOf(message);
      const order = message.toolCalls?.[0]?.arguments.order;
      const whole = message.role === "assistant" &&
        /all$/.test(message.content);
      if (
        (order || whole) &&
        tagOf({ content: order ?? message.content }) !== current
      ) {
        broken.push(`two runs wrote in turn: ${threadId}`);
      }
    }
  }
  return broken;
}
