import { checkArity, checkFlag, checkInteger, checkNumber, checkOptions, checkShape } from '../tensor/arguments.js';
import { groupNorm, layerNorm, rmsNorm } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import { constant } from './initial.js';
import { Module } from './module.js';

function shapeFrom(layer: string, sizes: number | readonly number[]): readonly number[] {
  const shape = checkShape(layer, typeof sizes === 'number' ? [sizes] : sizes);
  if (shape.length === 0) throw new RangeError(`${layer}: normalizedShape needs at least one size`);
  return shape;
}

export class LayerNorm extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  readonly normalizedShape: readonly number[];
  readonly eps: number;

  constructor(
    normalizedShape: number | readonly number[],
    options?: { eps?: number; elementwiseAffine?: boolean; bias?: boolean },
  ) {
    super();
    checkArity('LayerNorm', arguments, 2);
    const layer = 'LayerNorm';
    const {
      eps = 1e-5,
      elementwiseAffine = true,
      bias = true,
    } = checkOptions(layer, options, ['eps', 'elementwiseAffine', 'bias']);
    this.normalizedShape = shapeFrom(layer, normalizedShape);
    this.eps = checkNumber(layer, 'eps', eps);
    const affine = checkFlag(layer, 'elementwiseAffine', elementwiseAffine);
    this.weight = affine ? constant(layer, this.normalizedShape, 1) : undefined;
    this.bias = checkFlag(layer, 'bias', bias) && affine ? constant(layer, this.normalizedShape, 0) : undefined;
  }

  forward(input: Tensor): Tensor {
    checkArity('LayerNorm', arguments, 1);
    noteModule(this);
    return layerNorm(input, this.normalizedShape, { weight: this.weight, bias: this.bias, eps: this.eps });
  }
}

export class RMSNorm extends Module {
  weight: Tensor | undefined;
  readonly normalizedShape: readonly number[];
  /** By default, the machine epsilon of the type that it computes in. */
  readonly eps: number | undefined;

  constructor(normalizedShape: number | readonly number[], options?: { eps?: number; elementwiseAffine?: boolean }) {
    super();
    checkArity('RMSNorm', arguments, 2);
    const layer = 'RMSNorm';
    const { eps, elementwiseAffine = true } = checkOptions(layer, options, ['eps', 'elementwiseAffine']);
    this.normalizedShape = shapeFrom(layer, normalizedShape);
    this.eps = eps === undefined ? undefined : checkNumber(layer, 'eps', eps);
    const affine = checkFlag(layer, 'elementwiseAffine', elementwiseAffine);
    this.weight = affine ? constant(layer, this.normalizedShape, 1) : undefined;
  }

  forward(input: Tensor): Tensor {
    checkArity('RMSNorm', arguments, 1);
    noteModule(this);
    return rmsNorm(input, this.normalizedShape, { weight: this.weight, eps: this.eps });
  }
}

/** Normalises each group of channels of [batch, channels, ...]. */
export class GroupNorm extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  readonly numGroups: number;
  readonly eps: number;

  constructor(numGroups: number, numChannels: number, options?: { eps?: number; affine?: boolean; bias?: boolean }) {
    super();
    checkArity('GroupNorm', arguments, 3);
    const layer = 'GroupNorm';
    const { eps = 1e-5, affine = true, bias = true } = checkOptions(layer, options, ['eps', 'affine', 'bias']);
    this.numGroups = checkInteger(layer, 'numGroups', numGroups);
    if (checkInteger(layer, 'numChannels', numChannels) % numGroups !== 0 || numGroups < 1)
      throw new RangeError(`${layer}: ${numChannels} channels do not form ${numGroups} groups`);
    this.eps = checkNumber(layer, 'eps', eps);
    this.weight = checkFlag(layer, 'affine', affine) ? constant(layer, [numChannels], 1) : undefined;
    this.bias = checkFlag(layer, 'bias', bias) && affine ? constant(layer, [numChannels], 0) : undefined;
  }

  forward(input: Tensor): Tensor {
    checkArity('GroupNorm', arguments, 1);
    noteModule(this);
    return groupNorm(input, this.numGroups, { weight: this.weight, bias: this.bias, eps: this.eps });
  }
}
