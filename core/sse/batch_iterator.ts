/**
 * An async iterator that hands out from a batch. An async generator costs
 * several promises per item; this costs one.
 * @module
 */

/** What a call of `next` comes to. */
export type Step<Item> = IteratorResult<Item, undefined>;

/** What a {@link BatchSource} fills. */
export interface Batch<Item> {
  /** Adds an item, unless the iteration has ended. */
  push(item: Item): void;
  /** Says that no more will come. A failure is thrown after the items that preceded it. */
  end(failure?: [error: unknown]): void;
  /** Answers the waiting call of `next`, which waits again if nothing was pushed. */
  step(): Step<Item> | Promise<Step<Item>>;
}

/** Where a {@link batchIterator} gets its items. */
export interface BatchSource<Item> {
  /** Waits for input, and then resolves with `batch.step()`. Called only when the batch is used up. */
  wait(): Promise<Step<Item>>;
  /** Called once, however the iteration ends. It must settle a pending `wait`. */
  close(): void;
  /** Has the last word on each item as it is handed out. Giving nothing drops it. */
  review?(item: Item): Item | undefined;
}

/** Iterates over what a source pushes. Overlapping calls of `next` are answered in order. */
export function batchIterator<Item>(
  open: (batch: Batch<Item>) => BatchSource<Item>,
): AsyncIterableIterator<Item> {
  // Never shortened, since an array that is emptied must be allocated again.
  const items: (Item | undefined)[] = [];
  let size = 0;
  let at = 0;
  let ended = false;
  let failed: [error: unknown] | undefined;
  let waiting = false;
  /** How many calls of `next` stand in line behind the one that waits. */
  let queued = 0;
  let last: Promise<Step<Item>>;

  const end: Batch<Item>["end"] = (failure) => {
    if (ended) return;
    ended = true;
    failed = failure;
    source.close();
  };
  const step: Batch<Item>["step"] = () => {
    waiting = false;
    while (at < size) {
      let value = items[at];
      items[at++] = undefined;
      if (source.review) value = source.review(value!);
      if (value !== undefined) return { done: false, value };
    }
    at = size = 0;
    if (!ended) {
      waiting = true;
      return source.wait();
    }
    return failed?.length
      ? Promise.reject(failed.pop())
      : { done: true, value: undefined };
  };
  const takeTurn = (): ReturnType<typeof step> => {
    queued--;
    return step();
  };
  const source = open({
    push(item) {
      if (!ended) items[size++] = item;
    },
    end,
    step,
  });

  return {
    next() {
      if (!waiting && !queued) return last = Promise.resolve(step());
      queued++;
      return last = last.then(takeTurn, takeTurn);
    },
    return() {
      at = size = items.length = 0;
      failed = undefined;
      end();
      return Promise.resolve({ done: true, value: undefined });
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
