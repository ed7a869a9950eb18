import { LayerNorm, Module, RMSNorm } from '../../nn/index.js';
import { constant } from '../../nn/initial.js';
import { checkArity, checkChoice } from '../../tensor/arguments.js';
import { rmsNorm } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import { placeStep } from './place.js';
import type { Step } from './place.js';

export interface NormConfig {
  /** `rmsPlusOne` multiplies by one more than its weight, as Gemma's does. */
  readonly kind: 'layer' | 'rms' | 'rmsPlusOne';
  readonly eps: number;
  /** Whether a layer norm has a bias. The default is true. */
  readonly bias?: boolean;
}

class RmsPlusOne extends Module {
  weight: Tensor;

  constructor(
    size: number,
    readonly eps: number,
  ) {
    super();
    this.weight = constant('RMSNorm', [size], 0);
  }

  forward(input: Tensor): Tensor {
    noteModule(this);
    return rmsNorm(input, this.weight.shape, { weight: this.weight.add(1), eps: this.eps });
  }
}

/** A norm of the last dimension, which has `size` features. */
export function createNorm(size: number, config: NormConfig): Step {
  checkArity('createNorm', arguments, 2);
  const { kind, eps, bias } = config;
  checkChoice('createNorm', 'kind', kind, ['layer', 'rms', 'rmsPlusOne']);
  if (kind === 'layer') return new LayerNorm(size, { eps, bias });
  return kind === 'rms' ? new RMSNorm(size, { eps }) : new RmsPlusOne(size, eps);
}

/** @internal With no key there is no norm, and the function returns its input. */
export function placeNorm(
  root: Module,
  key: string | undefined,
  size: number,
  config: NormConfig,
): (input: Tensor) => Tensor {
  return key === undefined ? (input): Tensor => input : placeStep(root, key, createNorm(size, config));
}

/** @internal Older checkpoints have TensorFlow's names for the tensors of a layer norm. */
export function modernNormKey(key: string): string {
  return key.replace(/LayerNorm\.gamma$/, 'LayerNorm.weight').replace(/LayerNorm\.beta$/, 'LayerNorm.bias');
}
