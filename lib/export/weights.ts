// A weight is stored in the order in which it lies in memory, so a tied one and its transpose are stored once.
import { layoutKey, makeView } from '../execute/view.js';
import { product } from '../ir/size.js';
import type { Storage } from '../runtime/storage.js';
import { getOrAdd, range } from '../support/collections.js';
import { withRecorder } from '../tensor/recorder.js';
import { contiguousForm } from '../tensor/host.js';
import { Tensor } from '../tensor/tensor.js';

/** A stored vector in this shape, and then permuted. */
export interface WeightLayout {
  readonly weight: number;
  readonly shape: readonly number[];
  readonly order?: readonly number[] | undefined;
}

export function weightFrom(vectors: readonly Tensor[], { weight, shape, order }: WeightLayout): Tensor {
  const vector = vectors.at(weight);
  if (vector === undefined) throw new Error(`it has no weight ${weight}`);
  return withRecorder(null, () => (order === undefined ? vector.reshape(shape) : vector.reshape(shape).permute(order)));
}

export class WeightTable {
  readonly vectors: Tensor[] = [];
  private readonly positions = new Map<Storage, Map<string, number>>();

  layoutOf(tensor: Tensor): WeightLayout {
    const view = tensor.materialise('eagerUse');
    const { storage, dtype, shape, strides, offset } = view;
    const dims = range(shape.length).sort((a, b) => strides[b] - strides[a]);
    const sorted = makeView(storage, dtype, {
      shape: dims.map((dim) => shape[dim]),
      strides: dims.map((dim) => strides[dim]),
      offset,
    });
    const isPermuted = !view.contiguous && sorted.contiguous;
    const stored = isPermuted ? sorted : view;
    const flat = { shape: [product(shape)], strides: [1], offset };
    const ofStorage = getOrAdd(this.positions, storage, () => new Map<string, number>());
    const weight = getOrAdd(ofStorage, `${dtype} ${layoutKey(stored.contiguous ? flat : stored)}`, () => {
      const whole = contiguousForm(tensor.device, stored);
      const vector = makeView(whole.storage, dtype, { ...flat, offset: whole.offset });
      return this.vectors.push(new Tensor({ dtype, shape: flat.shape }, tensor.device, vector)) - 1;
    });
    return {
      weight,
      shape: stored.shape,
      order: isPermuted ? range(shape.length).map((dim) => dims.indexOf(dim)) : undefined,
    };
  }
}
