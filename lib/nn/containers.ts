// Both hold their items as numbered fields, which gives them PyTorch's keys.
import { describeValue } from '../support/describe.js';
import { checkArity } from '../tensor/arguments.js';
import type { Tensor } from '../tensor/index.js';
import { Module } from './module.js';

abstract class Container<Item> extends Module implements Iterable<Item> {
  readonly [index: number]: Item;
  readonly length: number;

  protected constructor(items: readonly Item[]) {
    super();
    Object.assign(this, items);
    this.length = items.length;
  }

  *[Symbol.iterator](): Iterator<Item> {
    for (let index = 0; index < this.length; index++) yield this[index];
  }
}

/** Modules to index or iterate over. */
export class ModuleList<Item extends Module = Module> extends Container<Item> {
  constructor(modules: Iterable<Item>) {
    checkArity('ModuleList', arguments, 1);
    if (typeof modules?.[Symbol.iterator] !== 'function') {
      throw new TypeError(`ModuleList: expected an array of modules, not ${describeValue(modules)}`);
    }
    const items = [...modules];
    items.forEach((item: unknown, index) => {
      if (item instanceof Module) return;
      throw new TypeError(`ModuleList: item ${index} is ${describeValue(item)}, not a module`);
    });
    super(items);
  }
}

/** A step of a `Sequential`. A function such as `relu` stands where PyTorch has a module with no weights. */
export type Layer = (Module & { forward(input: Tensor): Tensor }) | ((input: Tensor) => Tensor);

function isLayer(value: unknown): boolean {
  if (value instanceof Module) return 'forward' in value && typeof value.forward === 'function';
  return typeof value === 'function';
}

/** Runs its layers in order. */
export class Sequential extends Container<Layer> {
  constructor(...layers: Layer[]) {
    layers.forEach((layer, index) => {
      if (isLayer(layer)) return;
      const found = describeValue(layer);
      throw new TypeError(`Sequential: layer ${index} is ${found}, not a function or a module with forward()`);
    });
    super(layers);
  }

  forward(input: Tensor): Tensor {
    checkArity('Sequential', arguments, 1);
    let output = input;
    for (let index = 0; index < this.length; index++) {
      const layer = this[index];
      output = typeof layer === 'function' ? layer(output) : layer.forward(output);
    }
    return output;
  }
}
