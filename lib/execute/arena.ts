/** Some bytes that are in use from one launch to another, both included. */
export interface Lifetime {
  readonly bytes: number;
  readonly first: number;
  readonly last: number;
}

/** Places each lifetime in the lowest gap that fits. They must be in the order of `first`. */
export function planArena(lifetimes: readonly Lifetime[], alignment = 64): { offsets: number[]; bytes: number } {
  let live: { start: number; end: number; last: number }[] = [];
  let bytes = 0;
  const offsets = lifetimes.map((lifetime) => {
    live = live.filter(({ last }) => last >= lifetime.first);
    const length = Math.ceil(lifetime.bytes / alignment) * alignment;
    let start = 0;
    let position = 0;
    while (position < live.length && live[position].start - start < length) start = live[position++].end;
    live.splice(position, 0, { start, end: start + length, last: lifetime.last });
    bytes = Math.max(bytes, start + length);
    return start;
  });
  return { offsets, bytes };
}
