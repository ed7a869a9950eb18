import { formatShape } from '../../ir/shape.js';
import * as ops from '../../ops/search.js';
import { checkSorted } from '../../ops/sorting.js';
import { apply, calledAs, checkTensor } from '../apply.js';
import { checkArity, checkFlag, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { castTo, exactDType } from '../promotion.js';
import type { TensorOrScalar } from '../promotion.js';
import { Tensor } from '../tensor.js';
import { full } from './create.js';

export interface SearchOptions {
  /** Puts a value after the elements that equal it, and not before them. */
  right?: boolean;
}

/** Both as tensors of the dtype that they are compared in. */
function compared(op: string, known: Tensor, sought: TensorOrScalar): [Tensor, Tensor] {
  const dtype = exactDType(op, checkTensor(op, known), sought);
  return [
    castTo(known, dtype),
    Tensor.is(sought) ? castTo(sought, dtype) : full([], sought, { dtype, device: known.device }),
  ];
}

function search(op: string, sorted: Tensor, values: TensorOrScalar, options: SearchOptions | undefined): Tensor {
  const { right = false } = checkOptions(op, options, ['right']);
  const attrs = { right: checkFlag(op, 'right', right) };
  return calledAs({ label: op }, apply(ops.searchsorted, compared(op, sorted, values), attrs));
}

/**
 * Where each value would go to keep `input` in ascending order. `input` is one vector for all values, or has a row for
 * each row of them.
 */
export function searchsorted(input: Tensor, values: TensorOrScalar, options?: SearchOptions): Tensor {
  checkArity('searchsorted', arguments, 3);
  return search('searchsorted', input, values, options);
}

/** The bucket of each element, between a vector of ascending `boundaries`. The first is 0, up to the first boundary. */
export function bucketize(input: Tensor, boundaries: Tensor, options?: SearchOptions): Tensor {
  checkArity('bucketize', arguments, 3);
  const op = 'bucketize';
  const shape = shapeOf(op, boundaries);
  if (shape.length !== 1) throw new RangeError(`${op}: the boundaries are ${formatShape(shape)}, not a vector`);
  return search(op, boundaries, input, options);
}

/** True where an element is among `testElements`, or with `invert` where it is not. NaN is among none. */
export function isin(input: Tensor, testElements: TensorOrScalar, options?: { invert?: boolean }): Tensor {
  checkArity('isin', arguments, 3);
  const op = 'isin';
  const { invert = false } = checkOptions(op, options, ['invert']);
  checkFlag(op, 'invert', invert);
  const [elements, tests] = compared(op, input, testElements);
  checkSorted(op, tests.numel());
  const found = apply(ops.isin, [elements, tests.flatten()], undefined);
  return invert ? found.logicalNot() : found;
}
