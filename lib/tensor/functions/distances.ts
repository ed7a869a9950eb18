// Lengths of vectors, and the angles and distances between them.
import { checkNotEmpty } from '../../ir/primitives.js';
import { broadcast } from '../../ir/shape.js';
import { checkFloat } from '../../ops/composite.js';
import * as ops from '../../ops/distances.js';
import { widened } from '../../support/dtype.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkDims, checkFlag, checkNumber, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { castTo, resultDType } from '../promotion.js';
import type { Tensor } from '../tensor.js';
import type { Dims } from './reduce.js';

function lengthOf(input: Tensor, p: number, dim: Dims, options = { keepdim: true }): Tensor {
  if (p === 2) return input.square().sum(dim, options).sqrt();
  if (p === 1) return input.abs().sum(dim, options);
  if (p === 0) return castTo(input.ne(0), input.dtype).sum(dim, options);
  if (p === Infinity) return input.abs().amax(dim, options);
  if (p === -Infinity) return input.abs().amin(dim, options);
  return input
    .abs()
    .pow(p)
    .sum(dim, options)
    .pow(1 / p);
}

/** Divides by the p-norm along `dim`. The defaults are 2 and 1. */
export function normalize(input: Tensor, options?: { p?: number; dim?: Dims; eps?: number }): Tensor {
  checkArity('normalize', arguments, 2);
  const { p = 2, dim = 1, eps = 1e-12 } = checkOptions('normalize', options, ['p', 'dim', 'eps']);
  checkFloat('normalize', checkTensor('normalize', input).type);
  const dims = checkDims('normalize', dim, input.type.shape.length);
  if (Math.abs(checkNumber('normalize', 'p', p)) === Infinity) checkNotEmpty('normalize', input.type.shape, dims);
  const wide = castTo(input, widened(input.dtype));
  const length = lengthOf(wide, p, dims);
  return castTo(wide.div(length.maximum(checkNumber('normalize', 'eps', eps))), input.dtype);
}

/** The cosine of the angle between vectors along `dim`, by default 1. A length counts as at least `eps`, 1e-8. */
export function cosineSimilarity(input: Tensor, other: Tensor, options?: { dim?: number; eps?: number }): Tensor {
  checkArity('cosineSimilarity', arguments, 3);
  const op = 'cosineSimilarity';
  const { dim = 1, eps = 1e-8 } = checkOptions(op, options, ['dim', 'eps']);
  const shape = broadcast(op, shapeOf(op, input), shapeOf(op, other)) as readonly number[];
  const dtype = resultDType(op, [input, other]);
  checkFloat(op, { shape, dtype });
  if (!(checkNumber(op, 'eps', eps) >= 0)) throw new RangeError(`${op}: eps must not be negative, and is ${eps}`);
  const fromEnd = checkDim(op, dim, shape.length) - Math.max(shape.length, 1);
  const direction = (operand: Tensor): Tensor => {
    const wide = castTo(castTo(operand, dtype), widened(dtype));
    // An operand that is broadcast along `dim` has the length of all its copies.
    const whole = operand.type.shape.at(fromEnd) === shape.at(fromEnd) ? wide : wide.expand(shape);
    return whole.div(lengthOf(whole, 2, fromEnd).maximum(eps));
  };
  return castTo(direction(input).mul(direction(other)).sum(fromEnd), dtype);
}

/** The `ord`-norm over `dim`, or over all elements. `ord` is 2 by default, and 0 counts the elements that are not zero. */
export function vectorNorm(input: Tensor, options?: { ord?: number; dim?: Dims; keepdim?: boolean }): Tensor {
  checkArity('vectorNorm', arguments, 2);
  const op = 'vectorNorm';
  const { ord = 2, dim = [], keepdim = false } = checkOptions(op, options, ['ord', 'dim', 'keepdim']);
  const { type } = checkTensor(op, input);
  checkFloat(op, type);
  const dims = checkDims(op, dim, type.shape.length);
  if (checkNumber(op, 'ord', ord) < 0 || ord === Infinity) checkNotEmpty(op, type.shape, dims);
  const wide = castTo(input, widened(input.dtype));
  return castTo(lengthOf(wide, ord, dims, { keepdim: checkFlag(op, 'keepdim', keepdim) }), input.dtype);
}

/** The `p`-norm of the difference of each row of `input` and each row of `other`. `p` is 2 by default. Batches broadcast. */
export function cdist(input: Tensor, other: Tensor, options?: { p?: number }): Tensor {
  checkArity('cdist', arguments, 3);
  const op = 'cdist';
  const { p = 2 } = checkOptions(op, options, ['p']);
  if (!(checkNumber(op, 'p', p) >= 0)) throw new RangeError(`${op}: p must not be negative, and is ${p}`);
  return apply(ops.cdist, [checkTensor(op, input), checkTensor(op, other), p], { norm: ops.normOf(p) });
}
