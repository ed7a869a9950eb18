// Each gives a changed copy of its input. Values for one position arrive in the order of their indices.
import type { Op } from '../../ir/node.js';
import { checkIndexFits, isUsualIndex } from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import * as ops from '../../ops/scatter.js';
import type { IndexingOp } from '../../support/fault.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkChoice, checkDim, checkFlag, checkOptions } from '../arguments.js';
import { atLeastVector, shapeOf } from '../dimensions.js';
import { checkIndices } from '../index-checks.js';
import { castTo, fillOperand } from '../promotion.js';
import type { TensorOrScalar } from '../promotion.js';
import type { Operand } from '../recorder.js';
import { Tensor } from '../tensor.js';

interface AlongDim {
  readonly dim: number;
}

function put<Attrs extends AlongDim>(
  op: Op<Attrs>,
  attrs: Attrs,
  input: Tensor,
  index: Tensor,
  values: Operand,
): Tensor {
  const target = atLeastVector(input);
  checkIndices(op.name as IndexingOp, index, target.type.shape[attrs.dim]);
  const result = apply(op, [target, atLeastVector(index), values], attrs);
  return target === input ? result : result.squeeze(0);
}

function scatterAs<Attrs extends AlongDim>(
  op: Op<Attrs>,
  asked: Attrs,
  input: Tensor,
  index: Tensor,
  source: TensorOrScalar,
): Tensor {
  const { name } = op;
  const [shape, indexShape] = [shapeOf(name, input), shapeOf(name, index)];
  const dim = checkDim(name, asked.dim, shape.length);
  if (Tensor.is(source)) ops.checkSourceType(name, input.type, source.type);
  const values = Tensor.is(source) ? atLeastVector(source) : fillOperand(name, source, input);
  // PyTorch asks nothing of an empty index.
  const fits = (): boolean =>
    isUsualIndex(index.type, shape, dim) && (!Tensor.is(source) || isUsualIndex(index.type, source.type.shape, -1));
  if (indexShape.includes(0) && !fits()) return input.to(input.dtype);
  checkIndexFits(name, indexShape, 'an input', shape, dim);
  if (Tensor.is(source)) checkIndexFits(name, indexShape, 'a source', source.type.shape, -1);
  return put(op, { ...asked, dim }, input, index, values);
}

function scatterSlices(op: Op<AlongDim>, input: Tensor, dim: number, index: Tensor, source: Tensor): Tensor {
  const { name } = op;
  const [shape, indexShape, sourceShape] = [shapeOf(name, input), shapeOf(name, index), shapeOf(name, source)];
  const at = checkDim(name, dim, shape.length);
  ops.checkSourceType(name, input.type, source.type);
  ops.checkSlices(name, shape, at, indexShape, sourceShape);
  return put(op, { dim: at }, input, index, atLeastVector(source));
}

/**
 * Writes `src`, a tensor or one number, at the positions that `gather` would read. Where indices repeat, the last
 * value stays.
 */
export function scatter(input: Tensor, dim: number, index: Tensor, src: TensorOrScalar): Tensor {
  checkArity('scatter', arguments, 4);
  return scatterAs(ops.scatter, { dim }, input, index, src);
}

/** Adds `src` at the positions that `gather` would read. */
export function scatterAdd(input: Tensor, dim: number, index: Tensor, src: Tensor): Tensor {
  checkArity('scatterAdd', arguments, 4);
  return scatterAs(ops.scatterAdd, { dim }, input, index, checkTensor('scatterAdd', src));
}

/** Adds each slice of `source` along `dim` to the slice of `input` that a vector of indices names. */
export function indexAdd(input: Tensor, dim: number, index: Tensor, source: Tensor): Tensor {
  checkArity('indexAdd', arguments, 4);
  return scatterSlices(ops.indexAdd, input, dim, index, source);
}

/** Writes each slice of `source` along `dim` over the slice of `input` that a vector of indices names. */
export function indexCopy(input: Tensor, dim: number, index: Tensor, source: Tensor): Tensor {
  checkArity('indexCopy', arguments, 4);
  const op = 'indexCopy';
  // PyTorch takes a tensor with no dimensions as a vector of one element, on either side.
  if (shapeOf(op, input).length === 0) return indexCopy(input.unsqueeze(0), dim, index, source).squeeze(0);
  return scatterSlices(ops.indexCopy, input, dim, index, atLeastVector(checkTensor(op, source)));
}

/** Fills the slices along `dim` that a vector of indices names. A negative index counts from the end. */
export function indexFill(input: Tensor, dim: number, index: Tensor, value: TensorOrScalar): Tensor {
  checkArity('indexFill', arguments, 4);
  const op = 'indexFill';
  const shape = shapeOf(op, input);
  const at = checkDim(op, dim, shape.length);
  ops.checkSlices(op, shape, at, shapeOf(op, index));
  if (Tensor.is(value) && value.type.shape.length > 0)
    throw new RangeError(`${op}: the value has shape ${formatShape(value.type.shape)}, not []`);
  const fill = Tensor.is(value) ? castTo(value, input.dtype) : fillOperand(op, value, input);
  return put(ops.indexFill, { dim: at }, input, index, fill);
}

/**
 * Combines `src` with what is at the positions that `gather` would read. With `includeSelf: false`, a position that
 * gets any value leaves its own out. A mean of integers rounds down.
 */
export function scatterReduce(
  input: Tensor,
  dim: number,
  index: Tensor,
  src: Tensor,
  reduce: 'sum' | 'prod' | 'mean' | 'amax' | 'amin',
  options?: { includeSelf?: boolean },
): Tensor {
  checkArity('scatterReduce', arguments, 6);
  const op = 'scatterReduce';
  const { includeSelf = true } = checkOptions(op, options, ['includeSelf']);
  const attrs = {
    dim,
    reduce: checkChoice(op, 'reduce', reduce, ops.scatterReductions),
    includeSelf: checkFlag(op, 'includeSelf', includeSelf),
  };
  return scatterAs(ops.scatterReduce, attrs, input, index, checkTensor(op, src));
}
