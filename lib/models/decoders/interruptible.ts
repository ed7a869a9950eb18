/**
 * Calls `interrupt` as soon as the reader leaves. A generator's own `return()` and `throw()`, with which Node's streams
 * cancel, wait behind a pending `next()`. One that the interruption fails ends as they do.
 */
export function interruptible<Item, Result>(
  iterator: AsyncGenerator<Item, Result, undefined>,
  interrupt: () => void,
): AsyncGenerator<Item, Result, undefined> {
  const [next, finish, fail] = [
    iterator.next.bind(iterator),
    iterator.return.bind(iterator),
    iterator.throw.bind(iterator),
  ];
  let leaving: Promise<IteratorResult<Item, Result>> | undefined;
  iterator.next = () => next().catch((error: unknown) => leaving ?? Promise.reject(error));
  iterator.return = (value) => {
    interrupt();
    return (leaving = finish(value));
  };
  iterator.throw = (error) => {
    interrupt();
    return (leaving = fail(error));
  };
  return iterator;
}
