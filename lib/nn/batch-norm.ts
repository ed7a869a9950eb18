import { checkArity, checkFlag, checkInteger, checkNumber, checkOptions } from '../tensor/arguments.js';
import { deferred } from '../tensor/deferred.js';
import { shapeOf } from '../tensor/dimensions.js';
import { batchNorm, zeros } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import { constant } from './initial.js';
import { Module } from './module.js';

const layer = 'BatchNorm2d';

/** Always uses its running statistics. Its fields are spelt as the keys of PyTorch's checkpoints are. */
export class BatchNorm2d extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  running_mean: Tensor;
  running_var: Tensor;
  num_batches_tracked: Tensor;
  readonly eps: number;

  constructor(numFeatures: number, options?: { eps?: number; affine?: boolean }) {
    super();
    checkArity('BatchNorm2d', arguments, 2);
    const { eps = 1e-5, affine = true } = checkOptions(layer, options, ['eps', 'affine']);
    const shape = [checkInteger(layer, 'numFeatures', numFeatures)];
    this.eps = checkNumber(layer, 'eps', eps);
    this.weight = checkFlag(layer, 'affine', affine) ? constant(layer, shape, 1) : undefined;
    this.bias = affine ? constant(layer, shape, 0) : undefined;
    this.running_mean = constant(layer, shape, 0);
    this.running_var = constant(layer, shape, 1);
    this.num_batches_tracked = deferred(layer, { shape: [], dtype: 'int64' }, () => zeros([], { dtype: 'int64' }));
  }

  forward(input: Tensor): Tensor {
    checkArity('BatchNorm2d', arguments, 1);
    noteModule(this);
    const shape = shapeOf(layer, input);
    if (shape.length !== 4)
      throw new RangeError(`${layer}: the input must have 4 dimensions, not [${shape.join(', ')}]`);
    return batchNorm(input, this.running_mean, this.running_var, {
      weight: this.weight,
      bias: this.bias,
      eps: this.eps,
    });
  }
}
