// Blocks take the keys of their layers as data, so that a module's state dict has the keys of its checkpoint.
import { Module } from '../../nn/index.js';
import { describeValue } from '../../support/describe.js';
import { checkArity } from '../../tensor/arguments.js';
import type { Tensor } from '../../tensor/index.js';

/** A module from one tensor to another. */
export type Step = Module & { forward(input: Tensor): Tensor };

/**
 * Puts a layer or a tensor into a module under a key such as `attention.self.query`. The function that it returns gives
 * whatever is there at the time, since loading and quantising replace it.
 */
export function place<Part extends Module | Tensor>(root: Module, key: string, part: Part): () => Part {
  checkArity('place', arguments, 3);
  if (typeof key !== 'string' || !/^\w+(?:\.\w+)*$/.test(key)) {
    throw new TypeError(`place: expected a key such as "mlp.up_proj", not ${describeValue(key)}`);
  }
  const path = key.split('.');
  const [field] = path.splice(-1);
  const taken = (): Error => new TypeError(`place: the module already has something at "${key}"`);
  const owner = path.reduce((outer, name) => {
    if (!(name in outer)) Reflect.set(outer, name, new Module());
    const inner: unknown = Reflect.get(outer, name);
    if (Object.hasOwn(outer, name) && inner instanceof Module) return inner;
    throw taken();
  }, root);
  if (field in owner) throw taken();
  Reflect.set(owner, field, part);
  return () => Reflect.get(owner, field) as Part;
}

/** @internal Places a layer, and returns its `forward`. */
export function placeStep(root: Module, key: string, step: Step): (input: Tensor) => Tensor {
  const placed = place(root, key, step);
  return (input) => placed().forward(input);
}
