export function range(count: number, first = 0): number[] {
  const numbers: number[] = [];
  for (let i = 0; i < count; i++) numbers.push(first + i);
  return numbers;
}

export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

interface Store<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

export function getOrAdd<Key, Value>(store: Store<Key, Value>, key: Key, make: () => Value): Value {
  let value = store.get(key);
  if (value === undefined) store.set(key, (value = make()));
  return value;
}

/** For a key that an earlier stage must have set. */
export function getKnown<Key, Value>(store: ReadonlyMap<Key, Value>, key: Key): Value {
  const value = store.get(key);
  if (value === undefined) throw new Error('a value is used before it is defined');
  return value;
}

/** Consecutive pieces of one length, with a shorter last. */
export function chunks<T>(items: readonly T[], length: number): T[][] {
  return range(Math.ceil(items.length / length)).map((at) => items.slice(at * length, (at + 1) * length));
}

/** Gives each item a number of its own, in the order of asking. */
export function numbering<T>(): (item: T) => number {
  const numbers = new Map<T, number>();
  return (item) => getOrAdd(numbers, item, () => numbers.size);
}

/** By bisection, for a test that holds from some position on. `count` if it never does. */
export function firstWhere(count: number, holds: (position: number) => boolean): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
