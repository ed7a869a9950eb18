import { backendOf } from '../../backend/devices.js';
import type { Device } from '../../backend/devices.js';
import { makeView } from '../../backend/view.js';
import type { View } from '../../backend/view.js';
import * as primitives from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import { product } from '../../ir/size.js';
import * as ops from '../../ops/indexing.js';
import { errorOf } from '../../support/fault.js';
import type { IndexingOp } from '../../support/fault.js';
import { apply, checkTensor } from '../apply.js';
import { checkDim, checkInteger } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { elementsIn } from '../host.js';
import type { Tensor } from '../tensor.js';
import { zeros } from './create.js';

/** The bytes from a view's first element to its last, if they are on the host. */
function peekSpan(device: Device, view: View): Uint8Array | undefined {
  if (view.contiguous) return backendOf(device).peek(view);
  const length = view.shape.reduce((span, size, dim) => span + (size - 1) * view.strides[dim], 1);
  return backendOf(device).peek(
    makeView(view.storage, view.dtype, { shape: [length], strides: [1], offset: view.offset }),
  );
}

/** Where in its span a view has its first index that is out of range, or -1. */
function findBadIndex(bytes: Uint8Array, view: View, limit: number): number {
  // As 32-bit words, because bigints are slow. The high word of an int64 in range is 0.
  const words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.byteLength / 4);
  const wide = view.dtype === 'int64';
  const { shape, strides } = view.contiguous ? { shape: [product(view.shape)], strides: [1] } : view;
  const search = (dim: number, start: number): number => {
    const [stride, innermost] = [strides[dim], dim === shape.length - 1];
    for (let left = stride === 0 ? 1 : shape[dim], at = start; left > 0; left--, at += stride) {
      if (innermost) {
        if (wide ? words[2 * at] >= limit || words[2 * at + 1] !== 0 : words[at] >= Math.min(limit, 2 ** 31)) return at;
        continue;
      }
      const found = search(dim + 1, at);
      if (found >= 0) return found;
    }
    return -1;
  };
  return search(0, 0);
}

/** Indices that are on the host already are checked at the op. A kernel checks the others, and a read then throws. */
function checkIndices(op: IndexingOp, index: Tensor, limit: number): void {
  primitives.checkIndexType(op, checkTensor(op, index).type);
  if (index.type.shape.includes(0)) return;
  if (limit === 0) throw new RangeError(`${op}: cannot index a dimension of size 0`);
  const { view } = index;
  const bytes = view && peekSpan(index.device, view);
  if (view === undefined || bytes === undefined) return;
  const at = findBadIndex(bytes, view, limit);
  if (at >= 0) throw errorOf({ kind: op, value: elementsIn(bytes, index.dtype)[at], limit });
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
