import { checkArity, checkInteger, checkNumber, checkOptions } from '../tensor/arguments.js';
import { prelu } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import { constant } from './initial.js';
import { biasFor, Module } from './module.js';

/** A leaky ReLU with one learned slope, or one for each channel. The slopes start at `init`, by default 0.25. */
export class PReLU extends Module {
  /** [numParameters] */
  weight: Tensor;

  constructor(numParameters = 1, options?: { init?: number }) {
    super();
    checkArity('PReLU', arguments, 2);
    const { init = 0.25 } = checkOptions('PReLU', options, ['init']);
    const shape = [checkInteger('PReLU', 'numParameters', numParameters)];
    this.weight = constant('PReLU', shape, checkNumber('PReLU', 'init', init));
  }

  forward(input: Tensor): Tensor {
    checkArity('PReLU', arguments, 1);
    noteModule(this);
    return prelu(input, biasFor(input, this.weight) ?? this.weight);
  }
}
