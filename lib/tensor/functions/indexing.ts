import { backendOf } from '../../backend/devices.js';
import * as primitives from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import * as ops from '../../ops/indexing.js';
import { errorOf } from '../../support/fault.js';
import type { IndexingOp } from '../../support/fault.js';
import { apply, checkTensor } from '../apply.js';
import { checkDim, checkInteger } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { elementsIn } from '../host.js';
import type { Tensor } from '../tensor.js';
import { zeros } from './create.js';

/** Indices that are on the host already are checked at the op. A kernel checks the others, and a read then throws. */
function checkIndices(op: IndexingOp, index: Tensor, limit: number): void {
  primitives.checkIndexType(op, checkTensor(op, index).type);
  if (index.type.shape.includes(0)) return;
  if (limit === 0) throw new RangeError(`${op}: cannot index a dimension of size 0`);
  const bytes = index.view?.contiguous === true ? backendOf(index.device).peek(index.view) : undefined;
  if (bytes === undefined) return;
  // As 32-bit words, because bigints are slow. The high word of an int64 in range is 0.
  const words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.byteLength / 4);
  const step = index.dtype === 'int64' ? 2 : 1;
  for (let at = 0; at < words.length; at += step) {
    const inRange = words[at] < limit && (step === 1 ? words[at] < 2 ** 31 : words[at + 1] === 0);
    if (!inRange) throw errorOf({ kind: op, value: elementsIn(bytes, index.dtype)[at / step], limit });
  }
}

/** The rows of `weight` that the indices in `input` name. */
export function embedding(input: Tensor, weight: Tensor): Tensor {
  const shape = shapeOf('embedding', weight);
  if (shape.length === 2) checkIndices('embedding', input, shape[0]);
  return apply(ops.embedding, [checkTensor('embedding', input), weight], undefined);
}

export function indexSelect(input: Tensor, dim: number, index: Tensor): Tensor {
  const shape = shapeOf('indexSelect', input);
  const at = checkDim('indexSelect', dim, shape.length);
  if (shape.length === 0) return indexSelect(input.unsqueeze(0), 0, index).reshape([]);
  checkIndices('indexSelect', index, shape[at]);
  return apply(ops.indexSelect, [input, index], { dim: at });
}

/** Along `dim` the position comes from `index`, and along the others it stays. The result has the shape of `index`. */
export function gather(input: Tensor, dim: number, index: Tensor): Tensor {
  const [shape, indexShape] = [shapeOf('gather', input), shapeOf('gather', index)];
  const at = checkDim('gather', dim, shape.length);
  if (shape.length === 0) return gather(input.unsqueeze(0), 0, index);
  if (indexShape.length === 0) return gather(input, at, index.unsqueeze(0)).reshape([]);
  // PyTorch asks nothing of an empty index.
  if (indexShape.includes(0)) return zeros(indexShape, { dtype: input.dtype });
  const fits =
    shape.length === indexShape.length && shape.every((size, other) => other === at || size >= indexShape[other]);
  if (!fits) {
    throw new RangeError(
      `gather: an index of ${formatShape(indexShape)} does not fit an input of ${formatShape(shape)}`,
    );
  }
  checkIndices('gather', index, shape[at]);
  return apply(primitives.gather, [input, index], { dim: at, origin: 'gather' });
}

/** Zeroes what lies above a diagonal of the last two dimensions. */
export function tril(input: Tensor, diagonal = 0): Tensor {
  return apply(ops.triangle, [checkTensor('tril', input), checkInteger('tril', 'diagonal', diagonal)], {
    upper: false,
  });
}

/** Zeroes what lies below a diagonal of the last two dimensions. */
export function triu(input: Tensor, diagonal = 0): Tensor {
  return apply(ops.triangle, [checkTensor('triu', input), checkInteger('triu', 'diagonal', diagonal)], { upper: true });
}
