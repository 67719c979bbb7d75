/**
 * Reads streams frame by frame, through cuts and from any server, and holds
 * each resumed reading against the original.
 * @module
 */

import { parseSSEStream } from "@cognikit/core";

/** One reader's view of a stream, over however many connections it takes. */
export class Reading {
  /** `{ id, data }`, as received. */
  frames = [];
  /** `finish`, or the code of the `error` event. */
  end;
  /** How many connections went on from an earlier frame. */
  resumes = 0;
  /** What the run answered when it was asked again, if it could still say. */
  output;

  /** @param after The id of the frame to go on from, for a reader who joins late. */
  constructor(after) {
    this.after = after;
  }

  get lastId() {
    return this.frames.findLast(({ id }) => id)?.id ?? this.after;
  }

  get events() {
    return this.frames.filter(({ data }) => data !== "[DONE]")
      .map(({ data }) => JSON.parse(data));
  }

  /** The text since the latest `start`. */
  get text() {
    const { events } = this;
    return events.slice(events.findLastIndex(({ type }) => type === "start"))
      .map(({ type, delta }) => type === "text-delta" ? delta : "").join("");
  }

  /**
   * Reads one connection, until the stream ends or `enough` says to drop it.
   * @param connect Takes the headers to add, and gives the response.
   * @throws As a client would, if the server refuses or the connection breaks.
   */
  async read(connect, enough = () => false, signal) {
    const { lastId } = this;
    const response = await connect(lastId ? { "last-event-id": lastId } : {});
    if (!response.ok) {
      const { error } = await response.json();
      throw { ...error, status: response.status };
    }
    if (lastId) this.resumes++;
    // Deno forgets a request's signal once its `Response` has been collected.
    const body = response.body.pipeThrough(new TransformStream(), { signal });
    for await (const { id, data } of parseSSEStream(body)) {
      // A frame with no id of its own has the one before.
      const own = id && id !== this.lastId ? id : undefined;
      const { type, code } = data === "[DONE]" ? {} : JSON.parse(data);
      if (!own && /UNAVAILABLE$/.test(code)) throw { code, status: 503 };
      this.frames.push({ id: own, data });
      if (data === "[DONE]" || type === "error") {
        return void (this.end = code ?? "finish");
      }
      if (enough()) return;
    }
    throw new Error("The stream was cut.");
  }
}

const split = (id) => [id.split(":")[0], Number(id.split(":")[1])];

/** Whether no frame is missing or repeated. A job's next try begins a log of its own. */
function isUnbroken({ after, frames }) {
  const ids = [after ?? ":0", ...frames.flatMap(({ id }) => id ?? [])]
    .map(split);
  return ids.slice(1).every(([stream, seq], i) =>
    seq === (stream === ids[i][0] ? ids[i][1] + 1 : 1)
  );
}

/**
 * Holds every frame that any reader got against the ledger's, which a process
 * noted as its run made them.
 *
 * @returns A line for each broken promise, and how many resumed readings were whole.
 */
export function auditStreams(runs, threads, entries) {
  const originals = new Map();
  const broken = [];
  for (const { id, data } of entries("frame")) {
    if (originals.has(id)) broken.push(`two frames had one id: ${id}`);
    originals.set(id, data);
  }
  let whole = 0;
  for (const { tag, threadId, readings = [] } of runs) {
    const check = (holds, what) => holds || broken.push(`${what}: ${tag}`);
    for (const reading of readings) {
      const { frames, end, resumes, after } = reading;
      check(isUnbroken(reading), "a stream lost or repeated a frame");
      check(
        frames.every(({ id, data }) => !id || originals.get(id) === data),
        "a stream differed from its original",
      );
      // Only a stream that says it has a gap may stop short of its original.
      if (end !== "STREAM_RESUME_GAP" && frames.at(-1).id) {
        const [stream, seq] = split(reading.lastId);
        check(!originals.has(`${stream}:${seq + 1}`), "a stream ended early");
      }
      // An error that the run did not make may only say that there is a gap.
      check(
        frames.at(-1).id || /^(finish|STREAM_RESUME_GAP)$/.test(end),
        `a stream was ended by ${end}`,
      );
      if (end !== "finish") continue;
      if (resumes) whole++;
      if (after) continue;
      const { text, output = text } = reading;
      check(text === output, `"${text}" was streamed for "${output}"`);
      check(
        !text || threads.get(threadId).some(({ content }) => content === text),
        "a streamed answer was lost",
      );
    }
  }
  return { broken, whole };
}
