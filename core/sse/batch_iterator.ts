/**
 * An async iterator that hands out from a batch. An async generator costs
 * several promises per item; this costs one.
 * @module
 */

/** Where a {@link batchIterator} gets its items. */
export interface BatchSource<Read> {
  /** Waits for more input. Called only when the batch is used up. */
  read(): Promise<Read>;
  /** Pushes the items of one read, and gives `true` when no more will come. */
  take(read: Read): boolean;
  /** Turns a failure of `read` or `take` into what is thrown. It may push last items. */
  fail?(error: unknown): unknown;
  /** Called once, however the iteration ends. It must settle a pending `read`. */
  close(): void;
}

/**
 * Iterates over what a source pushes. A failure is thrown after the items that
 * preceded it, and overlapping calls of `next` are answered in order.
 */
export function batchIterator<Item, Read>(
  open: (push: (item: Item) => void) => BatchSource<Read>,
): AsyncIterableIterator<Item> {
  type Result = IteratorResult<Item, undefined>;
  const batch: (Item | undefined)[] = [];
  let size = 0;
  let at = 0;
  let closed = false;
  let failed: [error: unknown] | undefined;
  let reading = false;
  let waiting = 0;
  let last: Promise<Result>;
  const source = open((item) => {
    if (!closed) batch[size++] = item;
  });

  function close(): void {
    if (!closed) source.close();
    closed = true;
  }

  function step(): Result | Promise<Result> {
    reading = false;
    if (at < size) {
      const value = batch[at] as Item;
      batch[at++] = undefined;
      return { done: false, value };
    }
    at = size = 0;
    if (closed) {
      const errors = failed;
      failed = undefined;
      return errors
        ? Promise.reject(errors[0])
        : { done: true, value: undefined };
    }
    reading = true;
    return source.read().then(onRead, onError);
  }

  function onRead(read: Read): Result | Promise<Result> {
    try {
      if (!closed && source.take(read)) close();
    } catch (error) {
      return onError(error);
    }
    return step();
  }

  function onError(error: unknown): Result | Promise<Result> {
    if (!closed) failed = [source.fail ? source.fail(error) : error];
    close();
    return step();
  }

  function takeTurn(): Result | Promise<Result> {
    waiting--;
    return step();
  }

  return {
    next(): Promise<Result> {
      if (!reading && !waiting) return last = Promise.resolve(step());
      waiting++;
      return last = last.then(takeTurn, takeTurn);
    },
    return(): Promise<Result> {
      close();
      at = size = batch.length = 0;
      failed = undefined;
      return Promise.resolve({ done: true, value: undefined });
    },
    [Symbol.asyncIterator](): AsyncIterableIterator<Item> {
      return this;
    },
  };
}
