import type { Op } from '../../ir/node.js';
import { formatShape } from '../../ir/shape.js';
import * as products from '../../ops/linear.js';
import * as norms from '../../ops/norms.js';
import { sameItems } from '../../support/collections.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkIntegers, checkNumber, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';
import type { Dims } from './reduce.js';

/** The matrix product of the last two dimensions. The others broadcast, and either operand may be a vector. */
export function matmul(input: Tensor, other: Tensor): Tensor {
  checkArity('matmul', arguments, 2);
  return apply(products.matmul, [checkTensor('matmul', input), checkTensor('matmul', other)], undefined);
}

/** The sum of the products of two vectors' elements. */
export function dot(input: Tensor, other: Tensor): Tensor {
  checkArity('dot', arguments, 2);
  const [a, b] = [checkTensor('dot', input).type, checkTensor('dot', other).type];
  if (a.shape.length !== 1 || !sameItems(a.shape, b.shape))
    throw new RangeError(
      `dot: takes two vectors of one length, not ${formatShape(a.shape)} and ${formatShape(b.shape)}`,
    );
  if (a.dtype !== b.dtype || a.dtype === 'bool') throw new TypeError(`dot: cannot multiply ${a.dtype} by ${b.dtype}`);
  return matmul(input, other);
}

/** The matrix of the products of each element of one vector with each of another. */
export function outer(input: Tensor, other: Tensor): Tensor {
  checkArity('outer', arguments, 2);
  const [a, b] = [shapeOf('outer', input), shapeOf('outer', other)];
  if (a.length !== 1 || b.length !== 1)
    throw new RangeError(`outer: takes two vectors, not ${formatShape(a)} and ${formatShape(b)}`);
  return input.unsqueeze(1).mul(other);
}

/** `input` times the transposed `weight`, plus `bias`. Beside a float32 input, they may be 16-bit floats. */
export function linear(input: Tensor, weight: Tensor, bias?: Tensor): Tensor {
  checkArity('linear', arguments, 3);
  const operands = [checkTensor('linear', input), checkTensor('linear', weight)];
  if (bias !== undefined) operands.push(checkTensor('linear', bias));
  return apply(products.linear, operands, undefined);
}

function alongDim(op: typeof norms.softmax, input: Tensor, dim: number): Tensor {
  const rank = shapeOf(op.name, input).length;
  const at = checkDim(op.name, dim, rank);
  return apply(op, [input], { dims: rank === 0 ? [] : [at] });
}

/** Exponentials that add up to 1 along `dim`. */
export function softmax(input: Tensor, dim: number): Tensor {
  checkArity('softmax', arguments, 2);
  return alongDim(norms.softmax, input, dim);
}

/** The logarithm of `softmax`, without its underflow. */
export function logSoftmax(input: Tensor, dim: number): Tensor {
  checkArity('logSoftmax', arguments, 2);
  return alongDim(norms.logSoftmax, input, dim);
}

export interface LayerNormOptions {
  weight?: Tensor;
  bias?: Tensor;
  eps?: number;
}

function norm(
  op: Op<norms.NormAttrs>,
  input: Tensor,
  normalizedShape: Dims,
  eps: number,
  weight?: Tensor,
  bias?: Tensor,
): Tensor {
  const shape = shapeOf(op.name, input);
  const last = checkIntegers(
    op.name,
    'normalizedShape',
    typeof normalizedShape === 'number' ? [normalizedShape] : normalizedShape,
  );
  if (last.length === 0 || !sameItems(shape.slice(-last.length), last)) {
    throw new RangeError(`${op.name}: an input of ${formatShape(shape)} does not end in ${formatShape(last)}`);
  }
  const operands = [input, checkNumber(op.name, 'eps', eps)];
  if (weight !== undefined) operands.push(checkTensor(op.name, weight));
  if (bias !== undefined) operands.push(checkTensor(op.name, bias));
  return apply(op, operands, { rank: last.length, hasWeight: weight !== undefined, hasBias: bias !== undefined });
}

/** Gives the last dimensions a mean of 0 and a variance of 1, then scales and shifts them. `eps` is 1e-5 by default. */
export function layerNorm(
  input: Tensor,
  normalizedShape: number | readonly number[],
  options?: LayerNormOptions,
): Tensor {
  checkArity('layerNorm', arguments, 3);
  const { weight, bias, eps = 1e-5 } = checkOptions('layerNorm', options, ['weight', 'bias', 'eps']);
  return norm(norms.layerNorm, input, normalizedShape, eps, weight, bias);
}

/**
 * Divides the last dimensions by their root mean square, then scales them. By default `eps` is the machine epsilon of
 * the type that it computes in.
 */
export function rmsNorm(
  input: Tensor,
  normalizedShape: number | readonly number[],
  options?: Omit<LayerNormOptions, 'bias'>,
): Tensor {
  checkArity('rmsNorm', arguments, 3);
  const epsilon = checkTensor('rmsNorm', input).dtype === 'float64' ? 2 ** -52 : 2 ** -23;
  const { weight, eps = epsilon } = checkOptions('rmsNorm', options, ['weight', 'eps']);
  return norm(norms.rmsNorm, input, normalizedShape, eps, weight);
}
