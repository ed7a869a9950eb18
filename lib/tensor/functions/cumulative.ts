import type { Op } from '../../ir/node.js';
import { checkFloat } from '../../ops/composite.js';
import * as ops from '../../ops/cumulative.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkInteger, checkOptions } from '../arguments.js';
import { atLeastVector, dimAndSize, shapeOf } from '../dimensions.js';
import { accumulating } from '../promotion.js';
import type { Tensor } from '../tensor.js';
import type { Extremes } from './reduce.js';

function along(op: Op<{ dim: number }>, input: Tensor, dim: number): Tensor {
  const rank = shapeOf(op.name, input).length;
  const result = apply(op, [atLeastVector(input)], { dim: checkDim(op.name, dim, rank) });
  return rank === 0 ? result.squeeze(0) : result;
}

/** The running sum along `dim`. Integers and bools add up in int64, and floats in float64 before they are rounded. */
export function cumsum(input: Tensor, dim: number): Tensor {
  checkArity('cumsum', arguments, 2);
  return along(ops.cumsum, accumulating(checkTensor('cumsum', input)), dim);
}

/** The running product along `dim`. Integers and bools multiply in int64, and floats in float64 before they are rounded. */
export function cumprod(input: Tensor, dim: number): Tensor {
  checkArity('cumprod', arguments, 2);
  return along(ops.cumprod, accumulating(checkTensor('cumprod', input)), dim);
}

/** `log(cumsum(exp(x)))` along `dim`, without overflow. */
export function logcumsumexp(input: Tensor, dim: number): Tensor {
  checkArity('logcumsumexp', arguments, 2);
  checkFloat('logcumsumexp', checkTensor('logcumsumexp', input).type);
  return along(ops.logcumsumexp, input, dim);
}

function runningExtremes(op: Op<{ dim: number }>, input: Tensor, dim: number): Extremes {
  const indices = along(op, input, dim);
  return { values: input.gather(dim, indices), indices };
}

/** The largest value so far along `dim`, and where it is. The last of equal ones, or a NaN, wins. */
export function cummax(input: Tensor, dim: number): Extremes {
  checkArity('cummax', arguments, 2);
  return runningExtremes(ops.cummax, input, dim);
}

/** The smallest value so far along `dim`, and where it is. The last of equal ones, or a NaN, wins. */
export function cummin(input: Tensor, dim: number): Extremes {
  checkArity('cummin', arguments, 2);
  return runningExtremes(ops.cummin, input, dim);
}

/** Up to here `diff` records the same ops at any size, as an export needs. Past it, it stops when nothing is left. */
const usualOrders = 64;

/** Each element less the one before it along `dim`, by default the last, taken `n` times. Bools give where they change. */
export function diff(input: Tensor, options?: { n?: number; dim?: number }): Tensor {
  checkArity('diff', arguments, 2);
  const { n = 1, dim = -1 } = checkOptions('diff', options, ['n', 'dim']);
  const [at, size] = dimAndSize('diff', input, dim);
  if (checkInteger('diff', 'n', n) < 0) throw new RangeError(`diff: n must not be negative, and is ${n}`);
  let result = n === 0 ? input.to(input.dtype) : input;
  for (let left = Math.min(n, Math.max(size, usualOrders)); left > 0; left--) {
    const [later, earlier] = [result.slice(at, 1), result.slice(at, 0, -1)];
    result = input.dtype === 'bool' ? later.ne(earlier) : later.sub(earlier);
  }
  return result;
}
