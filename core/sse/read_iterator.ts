/**
 * A batch iterator over a source that is asked for each read.
 * @module
 */

import { batchIterator } from "./batch_iterator.ts";

/** Where a {@link readIterator} gets its items. */
export interface ReadSource<Read> {
  /** Waits for more input. Called only when the batch is used up. */
  read(): Promise<Read>;
  /** Pushes the items of one read, and gives `true` when no more will come. */
  take(read: Read): boolean;
  /** Turns a failure of `read` or `take` into what is thrown. It may push last items. */
  fail?(error: unknown): unknown;
  /** Called once, however the iteration ends. It must settle a pending `read`. */
  close(): void;
}

/** Iterates over the items that a source pushes for each of its reads. */
export function readIterator<Item, Read>(
  open: (push: (item: Item) => void) => ReadSource<Read>,
): AsyncIterableIterator<Item> {
  return batchIterator(({ push, end, step }) => {
    const source = open(push);
    let closed = false;

    const onError = (error: unknown): ReturnType<typeof step> => {
      if (!closed) end([source.fail ? source.fail(error) : error]);
      return step();
    };
    const onRead = (read: Read): ReturnType<typeof step> => {
      try {
        if (!closed && source.take(read)) end();
      } catch (error) {
        return onError(error);
      }
      return step();
    };
    return {
      wait: () => source.read().then(onRead, onError),
      close() {
        closed = true;
        source.close();
      },
    };
  });
}
