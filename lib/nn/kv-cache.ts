import { sameItems } from '../support/collections.js';
import { checkTensor } from '../tensor/apply.js';
import { checkArity, checkInteger, checkOptions } from '../tensor/arguments.js';
import { zeros } from '../tensor/index.js';
import type { Device, DType, Tensor } from '../tensor/index.js';
import { TensorHolder } from '../tensor/tensor-holder.js';

export interface KVCacheOptions {
  layers: number;
  /** Of the keys and values. With grouped attention, the queries have more. */
  heads: number;
  /** In one head. */
  features: number;
  batch?: number;
  /** The most positions that it takes. By default there is no limit. */
  maxLength?: number;
  dtype?: DType;
  device?: Device;
}

const op = 'KVCache';
const firstCapacity = 128;
const maxLayers = 4096;

function checkCount(name: string, value: number, limit = Infinity): number {
  if (checkInteger(op, name, value) < 1) throw new RangeError(`${op}: ${name} must be positive, not ${value}`);
  if (value > limit) throw new RangeError(`${op}: ${value} ${name} are over the limit of ${limit}`);
  return value;
}

/** The keys and values that a decoder's attention has seen so far. An update costs only the positions that it adds. */
export class KVCache extends TensorHolder {
  readonly #options: Required<KVCacheOptions>;
  #length = 0;

  constructor(options: KVCacheOptions) {
    super();
    checkArity('KVCache', arguments, 1);
    const names = ['layers', 'heads', 'features', 'batch', 'maxLength', 'dtype', 'device'] as const;
    checkOptions(op, options, names);
    const { layers, heads, features, batch = 1, maxLength = Infinity, dtype = 'float32', device = 'cpu' } = options;
    this.#options = {
      layers: checkCount('layers', layers, maxLayers),
      heads: checkCount('heads', heads),
      features: checkCount('features', features),
      batch: checkCount('batch', batch),
      maxLength: maxLength === Infinity ? maxLength : checkCount('maxLength', maxLength),
      dtype,
      device,
    };
    const shape = [batch, heads, Math.min(firstCapacity, maxLength), features];
    // Each layer's keys, and then its values.
    this.tensors = Array.from({ length: 2 * layers }, () => zeros(shape, { dtype, device }));
  }

  /** How many positions it holds, which is the position of the next token. */
  get length(): number {
    return this.#length;
  }

  /** How many positions it has room for now. */
  get capacity(): number {
    return this.tensors[0].size(2);
  }

  /**
   * Appends to a layer, and returns all of its keys and values. All are [batch, heads, positions, features].
   * `length` advances with the last layer, so a pass that fails before it has added nothing.
   */
  update(layer: number, key: Tensor, value: Tensor): [keys: Tensor, values: Tensor] {
    checkArity('KVCache', arguments, 3);
    const { layers, batch, heads, features } = this.#options;
    if (checkInteger(op, 'the layer', layer) < 0 || layer >= layers) {
      throw new RangeError(`${op}: there is no layer ${layer} among ${layers}`);
    }
    const [keyShape, valueShape] = [checkTensor(op, key).type.shape, checkTensor(op, value).type.shape];
    if (!sameItems(keyShape, [batch, heads, keyShape[2], features]) || !sameItems(keyShape, valueShape)) {
      throw new RangeError(
        `${op}: keys of [${keyShape.join(', ')}] and values of [${valueShape.join(', ')}] ` +
          `are not both [${batch}, ${heads}, positions, ${features}]`,
      );
    }
    const slice = { dim: 2, start: this.#length, end: this.#length + keyShape[2] };
    this.reserve(slice.end);
    const append = (at: number, added: Tensor): Tensor =>
      (this.tensors[at] = this.tensors[at].sliceScatter(added, slice)).slice(2, 0, slice.end);
    const [keys, values] = [append(2 * layer, key), append(2 * layer + 1, value)];
    if (layer === layers - 1) this.#length = slice.end;
    return [keys, values];
  }

  /** Makes room for `length` positions. `update` does so itself, which in a compiled function is another graph. */
  reserve(length: number): void {
    checkArity('KVCache', arguments, 1);
    const { maxLength } = this.#options;
    const { capacity } = this;
    if (checkInteger(op, 'the length', length) <= capacity) return;
    if (length > maxLength) throw new RangeError(`${op}: ${length} positions are over its maxLength of ${maxLength}`);
    const grown = Math.min(Math.max(length, 2 * capacity), maxLength);
    this.tensors = this.tensors.map((old) => old.pad([0, 0, 0, grown - capacity]));
  }

  /** A cache with the same contents and a future of its own, for a shared prefix or a beam. */
  clone(): KVCache {
    checkArity('KVCache', arguments, 0);
    const twin = new KVCache({ ...this.#options, layers: 1, maxLength: 1 });
    Object.assign(twin.#options, this.#options);
    twin.tensors = [...this.tensors];
    twin.#length = this.#length;
    return twin;
  }
}
