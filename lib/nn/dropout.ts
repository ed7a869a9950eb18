import { checkTensor } from '../tensor/apply.js';
import { checkArity, checkNumber } from '../tensor/arguments.js';
import type { Tensor } from '../tensor/index.js';
import { Module } from './module.js';

/** Does nothing, as in PyTorch's evaluation mode. In a `Sequential` it keeps the later layers' keys in place. */
export class Dropout extends Module {
  constructor(p = 0.5) {
    super();
    checkArity('Dropout', arguments, 1);
    if (!(checkNumber('Dropout', 'p', p) >= 0 && p <= 1)) {
      throw new RangeError(`Dropout: p must be from 0 to 1, not ${p}`);
    }
  }

  forward(input: Tensor): Tensor {
    checkArity('Dropout', arguments, 1);
    return checkTensor('Dropout', input);
  }
}
