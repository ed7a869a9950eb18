// All that a pure function may learn from its arguments without reading a tensor, as flat lists. JavaScript can compute
// on a number or branch on it unseen, so every primitive value is part of the key.
import { Generator } from '../../tensor/functions/random.js';
import { sameItems } from '../../support/collections.js';
import { Tensor } from '../../tensor/tensor.js';
import { isModule } from '../../tensor/weights.js';

export const maxDepth = 16;
export const maxTokens = 1 << 14;

/** Up to here, searching a list costs less than keeping a map. */
const fewTensors = 16;

// No value of the caller's can be mistaken for one of these.
const tensorMark = Symbol('tensor');
const stridedMark = Symbol('strided tensor');
const repeatMark = Symbol('the same tensor again');
const arrayMark = Symbol('array');
const objectMark = Symbol('object');
const bareObjectMark = Symbol('object with no prototype');
const negativeZero = Symbol('-0');

export type Container = Record<string | number, unknown>;

/** An array or a plain object, whose items say all there is to it: it has no other or hidden fields. */
export function isContainer(value: object): value is Container {
  const prototype: unknown = Object.getPrototypeOf(value);
  if (Array.isArray(value))
    return prototype === Array.prototype && value.length <= maxTokens && Object.keys(value).length === value.length;
  if (prototype !== Object.prototype && prototype !== null) return false;
  // Twice as quick as `Reflect.ownKeys`.
  const count = Object.getOwnPropertyNames(value).length + Object.getOwnPropertySymbols(value).length;
  return count === Object.keys(value).length;
}

export class CallKey {
  /** The structure and the primitive values. Functions, modules and generators stand for themselves. */
  readonly tokens: unknown[];
  /** The tensors' sizes, and any strides. */
  readonly sizes: number[] = [];
  /** Each once. */
  readonly tensors: Tensor[] = [];
  /** Whether the lists say all. They do not for a `Map`, a typed array or an instance of another class. */
  readonly isComplete: boolean;
  private places: Map<Tensor, number> | undefined;

  constructor(self: unknown, args: readonly unknown[]) {
    this.tokens = [self];
    this.isComplete = this.addItems(args, 0);
  }

  equals({ tokens, sizes, tensors }: CallKey): boolean {
    return (
      tokens.length === this.tokens.length &&
      tokens.every((token, at) => Object.is(token, this.tokens[at])) &&
      sameItems(sizes, this.sizes) &&
      sameItems(tensors, this.tensors)
    );
  }

  private addItems(items: readonly unknown[], depth: number): boolean {
    if (this.tokens.push(items.length) + items.length > maxTokens) return false;
    for (let at = 0; at < items.length; at++) if (!this.add(items[at], depth)) return false;
    return true;
  }

  private add(value: unknown, depth: number): boolean {
    const { tokens } = this;
    if (Tensor.is(value)) return this.addTensor(value);
    if (typeof value !== 'object' || value === null) {
      tokens.push(Object.is(value, -0) ? negativeZero : value);
      return true;
    }
    if (!isContainer(value)) {
      tokens.push(value);
      return isModule(value) || (value as object) instanceof Generator;
    }
    if (depth === maxDepth) return false;
    if (Array.isArray(value)) {
      tokens.push(arrayMark);
      return this.addItems(value, depth + 1);
    }
    const names = Object.keys(value);
    if (tokens.push(value instanceof Object ? objectMark : bareObjectMark, names.length) + names.length > maxTokens)
      return false;
    for (let at = 0; at < names.length; at++) {
      tokens.push(names[at]);
      if (!this.add(value[names[at]], depth + 1)) return false;
    }
    return true;
  }

  private addTensor(tensor: Tensor): boolean {
    const { tokens, sizes, tensors } = this;
    const place = this.places === undefined ? tensors.indexOf(tensor) : (this.places.get(tensor) ?? -1);
    if (place >= 0) {
      tokens.push(repeatMark, place);
      return true;
    }
    const view = tensor.view ?? (tensor.recipe && tensor.materialise('eagerUse'));
    if (view === undefined) return false;
    const { shape, strides, contiguous } = view;
    tokens.push(contiguous ? tensorMark : stridedMark, tensor.device, view.dtype, shape.length);
    for (let dim = 0; dim < shape.length; dim++) sizes.push(shape[dim]);
    if (!contiguous) for (let dim = 0; dim < shape.length; dim++) sizes.push(strides[dim]);
    this.places?.set(tensor, tensors.length);
    if (tensors.push(tensor) === fewTensors) this.places = new Map(tensors.map((known, at) => [known, at]));
    return true;
  }
}
