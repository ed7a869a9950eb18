// Each gives a changed copy of its input. Values for one position arrive in the order of their indices.
import { checkIndexFits, isUsualIndex } from '../../ir/primitives.js';
import * as ops from '../../ops/scatter.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim } from '../arguments.js';
import { atLeastVector, shapeOf } from '../dimensions.js';
import { checkFill } from '../from-data.js';
import { checkIndices } from '../index-checks.js';
import { dtypeOfScalar, toOperand } from '../promotion.js';
import type { TensorOrScalar } from '../promotion.js';
import { Tensor } from '../tensor.js';

const opsByName = { scatter: ops.scatter, scatterAdd: ops.scatterAdd, indexAdd: ops.indexAdd };

type Name = keyof typeof opsByName;

function put(name: Name, input: Tensor, dim: number, index: Tensor, source: TensorOrScalar): Tensor {
  const target = atLeastVector(input);
  checkIndices(name, index, target.type.shape[dim]);
  const values = Tensor.is(source) ? atLeastVector(source) : toOperand(source, input.dtype, input.device);
  const result = apply(opsByName[name], [target, atLeastVector(index), values], { dim });
  return target === input ? result : result.squeeze(0);
}

function scatterAs(op: Name, input: Tensor, dim: number, index: Tensor, source: TensorOrScalar): Tensor {
  const [shape, indexShape] = [shapeOf(op, input), shapeOf(op, index)];
  const at = checkDim(op, dim, shape.length);
  if (Tensor.is(source)) ops.checkSourceType(op, input.type, source.type);
  // PyTorch asks nothing of an empty index.
  const fits = (): boolean =>
    isUsualIndex(index.type, shape, at) && (!Tensor.is(source) || isUsualIndex(index.type, source.type.shape, -1));
  if (indexShape.includes(0) && !fits()) return input.to(input.dtype);
  checkIndexFits(op, indexShape, 'an input', shape, at);
  if (Tensor.is(source)) checkIndexFits(op, indexShape, 'a source', source.type.shape, -1);
  return put(op, input, at, index, source);
}

/**
 * Writes `src`, a tensor or one number, at the positions that `gather` would read. Where indices repeat, the last
 * value stays.
 */
export function scatter(input: Tensor, dim: number, index: Tensor, src: TensorOrScalar): Tensor {
  checkArity('scatter', arguments, 4);
  if (!Tensor.is(src)) {
    dtypeOfScalar('scatter', src);
    checkFill('scatter', src, checkTensor('scatter', input).dtype);
  }
  return scatterAs('scatter', input, dim, index, src);
}

/** Adds `src` at the positions that `gather` would read. */
export function scatterAdd(input: Tensor, dim: number, index: Tensor, src: Tensor): Tensor {
  checkArity('scatterAdd', arguments, 4);
  return scatterAs('scatterAdd', input, dim, index, checkTensor('scatterAdd', src));
}

/** Adds each slice of `source` along `dim` to the slice of `input` that a vector of indices names. */
export function indexAdd(input: Tensor, dim: number, index: Tensor, source: Tensor): Tensor {
  checkArity('indexAdd', arguments, 4);
  const op = 'indexAdd';
  const [shape, indexShape, sourceShape] = [shapeOf(op, input), shapeOf(op, index), shapeOf(op, source)];
  const at = checkDim(op, dim, shape.length);
  ops.checkSourceType(op, input.type, source.type);
  ops.checkIndexAdd(shape, at, indexShape, sourceShape);
  return put(op, input, at, index, source);
}
