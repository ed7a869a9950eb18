import * as primitives from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import * as ops from '../../ops/indexing.js';
import { apply, calledAs, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkInteger } from '../arguments.js';
import { fromElements } from '../data-shape.js';
import { dimAndSize, shapeOf } from '../dimensions.js';
import { checkIndices } from '../index-checks.js';
import type { Tensor } from '../tensor.js';
import { zeros } from './create.js';

/** The rows of `weight` that the indices in `input` name. */
export function embedding(input: Tensor, weight: Tensor): Tensor {
  checkArity('embedding', arguments, 2);
  const shape = shapeOf('embedding', weight);
  if (shape.length === 2) checkIndices('embedding', input, shape[0]);
  return apply(ops.embedding, [checkTensor('embedding', input), weight], undefined);
}

/**
 * Adds a last dimension that is 1 at each `int64` class, and 0 elsewhere. Without `numClasses` it is as long as the
 * largest class needs, so its shape depends on the data.
 */
export function oneHot(input: Tensor, numClasses = -1): Tensor {
  checkArity('oneHot', arguments, 2);
  const shape = shapeOf('oneHot', input);
  ops.checkClasses(input.type);
  if (checkInteger('oneHot', 'numClasses', numClasses) < 1 && numClasses !== -1)
    throw new RangeError(`oneHot: numClasses must be positive, not ${numClasses}`);
  if (numClasses === -1 && shape.includes(0))
    throw new RangeError(`oneHot: cannot count the classes of ${formatShape(shape)}: give numClasses`);
  const classes = numClasses > 0 ? numClasses : fromElements(input, () => Math.max(input.amax().item() + 1, 1));
  checkIndices('oneHot', input, classes);
  return apply(ops.oneHot, [input], undefined, [classes]);
}

/** The positions along `dim` that a vector of indices names. */
export function indexSelect(input: Tensor, dim: number, index: Tensor): Tensor {
  checkArity('indexSelect', arguments, 3);
  const shape = shapeOf('indexSelect', input);
  const at = checkDim('indexSelect', dim, shape.length);
  if (shape.length === 0) return indexSelect(input.unsqueeze(0), 0, index).reshape([]);
  checkIndices('indexSelect', index, shape[at]);
  return apply(ops.indexSelect, [input, index], { dim: at });
}

/** Along `dim` the position comes from `index`, and along the others it stays. The result has the shape of `index`. */
export function gather(input: Tensor, dim: number, index: Tensor): Tensor {
  checkArity('gather', arguments, 3);
  const [shape, indexShape] = [shapeOf('gather', input), shapeOf('gather', index)];
  const at = checkDim('gather', dim, shape.length);
  if (shape.length === 0) return gather(input.unsqueeze(0), 0, index);
  if (indexShape.length === 0) return gather(input, at, index.unsqueeze(0)).reshape([]);
  // PyTorch asks nothing of an empty index.
  if (indexShape.includes(0) && !primitives.isUsualIndex(index.type, shape, at))
    return zeros(indexShape, { dtype: input.dtype, device: input.device });
  primitives.checkIndexFits('gather', indexShape, 'an input', shape, at);
  checkIndices('gather', index, shape[at]);
  return apply(primitives.gather, [input, index], { dim: at, origin: 'gather' });
}

/**
 * A `gather` whose operands broadcast along the other dimensions, for the results of `argsort` and the like. With no
 * `dim`, both are flattened. A negative index counts from the end.
 */
export function takeAlongDim(input: Tensor, indices: Tensor, dim?: number): Tensor {
  checkArity('takeAlongDim', arguments, 3);
  const op = 'takeAlongDim';
  if (dim === undefined) return takeAlongDim(checkTensor(op, input).flatten(), checkTensor(op, indices).flatten(), 0);
  const [at, size] = dimAndSize(op, input, dim);
  checkIndices(op, indices, size);
  return apply(ops.takeAlongDim, [input, indices], { dim: at });
}

function triangle(op: 'tril' | 'triu', input: Tensor, diagonal: number): Tensor {
  const operands = [checkTensor(op, input), checkInteger(op, 'diagonal', diagonal)];
  return calledAs({ label: op }, apply(ops.triangle, operands, { upper: op === 'triu' }));
}

/** Zeroes what lies above a diagonal of the last two dimensions. */
export function tril(input: Tensor, diagonal = 0): Tensor {
  checkArity('tril', arguments, 2);
  return triangle('tril', input, diagonal);
}

/** Zeroes what lies below a diagonal of the last two dimensions. */
export function triu(input: Tensor, diagonal = 0): Tensor {
  checkArity('triu', arguments, 2);
  return triangle('triu', input, diagonal);
}
