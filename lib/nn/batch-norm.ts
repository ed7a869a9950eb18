import { checkArity, checkFlag, checkInteger, checkNumber, checkOptions } from '../tensor/arguments.js';
import { deferred } from '../tensor/deferred.js';
import { shapeOf } from '../tensor/dimensions.js';
import { batchNorm, zeros } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import { constant } from './initial.js';
import { Module } from './module.js';

export interface BatchNormOptions {
  /** By default 1e-5. */
  eps?: number;
  /** With `false` it has no weight and no bias. */
  affine?: boolean;
}

/** Its fields are spelt as the keys of PyTorch's checkpoints are. */
abstract class BatchNorm extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  running_mean: Tensor;
  running_var: Tensor;
  num_batches_tracked: Tensor;
  readonly eps: number;
  readonly #layer: string;
  readonly #ranks: readonly number[];

  protected constructor(layer: string, ranks: readonly number[], numFeatures: number, options?: BatchNormOptions) {
    super();
    [this.#layer, this.#ranks] = [layer, ranks];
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
    const [layer, ranks] = [this.#layer, this.#ranks];
    checkArity(layer, arguments, 1);
    noteModule(this);
    const shape = shapeOf(layer, input);
    if (!ranks.includes(shape.length))
      throw new RangeError(`${layer}: the input must have ${ranks.join(' or ')} dimensions, not [${shape.join(', ')}]`);
    return batchNorm(input, this.running_mean, this.running_var, {
      weight: this.weight,
      bias: this.bias,
      eps: this.eps,
    });
  }
}

/** Takes [batch, channels, length?], and always uses its running statistics. */
export class BatchNorm1d extends BatchNorm {
  constructor(numFeatures: number, options?: BatchNormOptions) {
    checkArity('BatchNorm1d', arguments, 2);
    super('BatchNorm1d', [2, 3], numFeatures, options);
  }
}

/** Takes [batch, channels, height, width], and always uses its running statistics. */
export class BatchNorm2d extends BatchNorm {
  constructor(numFeatures: number, options?: BatchNormOptions) {
    checkArity('BatchNorm2d', arguments, 2);
    super('BatchNorm2d', [4], numFeatures, options);
  }
}
