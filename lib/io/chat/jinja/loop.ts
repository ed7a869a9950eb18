// The `loop` variable of a `for`.
import { areEqual } from './operators.js';
import { callable, Instance, lookUp, tuple, Undefined } from './values.js';
import type { Arguments, Value } from './values.js';

/** Looks ahead only when asked to, since the loop's `if` may read what its body changes. */
export class LoopState {
  readonly variable: Instance;
  private readonly taken: Value[] = [];
  private index = -1;
  private lastSeen: Value | undefined;

  constructor(
    private readonly items: Iterator<Value, void>,
    depth: number,
    recurse: ((args: Arguments) => Value) | undefined,
  ) {
    const neighbour = (offset: number): Value =>
      this.has(this.index + offset) ? this.taken[this.index + offset] : new Undefined('the loop has no such item');
    const attributes: Readonly<Record<string, () => Value>> = {
      index: () => BigInt(this.index + 1),
      index0: () => BigInt(this.index),
      revindex: () => BigInt(this.length - this.index),
      revindex0: () => BigInt(this.length - this.index - 1),
      first: () => this.index === 0,
      last: () => !this.has(this.index + 1),
      length: () => BigInt(this.length),
      depth: () => BigInt(depth + 1),
      depth0: () => BigInt(depth),
      previtem: () => neighbour(-1),
      nextitem: () => neighbour(1),
      cycle: () => callable(({ positional }) => positional[this.index % positional.length]),
      changed: () => callable(({ positional }) => this.changedTo(tuple(positional))),
    };
    this.variable = new Instance('LoopContext', (name) => lookUp(attributes, name)?.(), recurse);
  }

  *[Symbol.iterator](): Generator<Value> {
    while (this.has(this.index + 1)) yield this.taken[++this.index];
  }

  private get length(): number {
    this.has(Infinity);
    return this.taken.length;
  }

  private has(index: number): boolean {
    while (this.taken.length <= index) {
      const next = this.items.next();
      if (next.done) return false;
      this.taken.push(next.value);
    }
    return index >= 0;
  }

  private changedTo(value: Value): boolean {
    const isSame = this.lastSeen !== undefined && areEqual(this.lastSeen, value);
    this.lastSeen = value;
    return !isSame;
  }
}
