// A function that is being recorded gets tensors of its own in place of the caller's. They notice a read, and they tell
// an argument from a captured tensor, though the caller may pass that very tensor.
import type { View } from '../../execute/view.js';
import type { Demand } from '../../tensor/recorder.js';
import { Tensor } from '../../tensor/tensor.js';
import { isContainer } from './call-key.js';
import type { Container } from './call-key.js';

/** A recorded op takes its operands' views without `materialise`, so that is always a use of the elements. */
class StandIn extends Tensor {
  onRead: (() => void) | undefined;

  override materialise(demand: Demand): View {
    this.onRead?.();
    return super.materialise(demand);
  }
}

interface Copy {
  readonly original: Container;
  readonly copy: Container;
  /** The copy's items before the function ran. */
  readonly before: Container;
}

export class StandIns {
  /** In the order of the caller's. */
  readonly tensors: readonly StandIn[];
  readonly args: unknown[];
  private readonly replacements = new Map<unknown, unknown>();
  private readonly copies: Copy[] = [];

  /** `args` are those of a complete key, and `originals` are its tensors. */
  constructor(
    args: readonly unknown[],
    private readonly originals: readonly Tensor[],
  ) {
    this.tensors = originals.map(({ type, device, view }) => new StandIn(type, device, view));
    originals.forEach((original, at) => this.replacements.set(original, this.tensors[at]));
    this.args = args.map((arg) => this.replace(arg));
  }

  watchReads(onRead: (() => void) | undefined): void {
    for (const tensor of this.tensors) tensor.onRead = onRead;
  }

  /** Does to the caller's arguments what the function has done to these. */
  writeBack(): void {
    const originalOf = new Map([...this.replacements].map(([original, replacement]) => [replacement, original]));
    for (const { original, copy, before } of this.copies) {
      for (const name in before) if (!Object.hasOwn(copy, name)) Reflect.deleteProperty(original, name);
      for (const [name, item] of Object.entries(copy)) {
        if (!Object.hasOwn(before, name) || !Object.is(item, before[name]))
          Reflect.set(original, name, originalOf.get(item) ?? item);
      }
      if (Array.isArray(copy) && copy.length !== original.length) Reflect.set(original, 'length', copy.length);
    }
    this.tensors.forEach(({ view }, at) => view === undefined && this.originals[at].dispose());
  }

  /** Only what has a tensor in it is copied. */
  private replace(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (this.replacements.has(value)) return this.replacements.get(value);
    if (!isContainer(value)) return value;
    const entries = Object.entries(value);
    const replaced = entries.map(([name, item]) => [name, this.replace(item)] as const);
    if (replaced.every(([, item], at) => Object.is(item, entries[at][1]))) return value;
    const before = Object.fromEntries(replaced);
    const copy = (
      Array.isArray(value)
        ? Object.assign(value.slice(), before)
        : Object.setPrototypeOf({ ...before }, Object.getPrototypeOf(value) as object | null)
    ) as Container;
    this.copies.push({ original: value, copy: Object.isFrozen(value) ? Object.freeze(copy) : copy, before });
    this.replacements.set(value, copy);
    return copy;
  }
}
