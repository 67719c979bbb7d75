/**
 * A reply as the reads of a network stream, with no network.
 * @module
 */

type Bytes = Uint8Array<ArrayBuffer>;

/** Cuts events into reads of `size` bytes, or an event a read. */
export function toReads(events: string[], size?: number): Bytes[] {
  const encoder = new TextEncoder();
  if (!size) return events.map((event) => encoder.encode(event));
  const bytes = encoder.encode(events.join(""));
  return Array.from(
    { length: Math.ceil(bytes.length / size) },
    (_, i) => bytes.slice(i * size, (i + 1) * size),
  );
}

/** A stream that gives one of `reads` each time that it is asked. */
export function streamOf(reads: Bytes[]): ReadableStream<Bytes> {
  let next = 0;
  return new ReadableStream({
    pull(controller) {
      if (next < reads.length) controller.enqueue(reads[next++]);
      else controller.close();
    },
  }, { highWaterMark: 0 });
}
