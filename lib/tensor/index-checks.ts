// Indices that are on the host already are checked at the op. A kernel checks the others, and a read then throws.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import { makeView } from '../execute/view.js';
import type { View } from '../execute/view.js';
import { checkIndexable, checkIndexType } from '../ir/primitives.js';
import { product } from '../ir/size.js';
import { errorOf } from '../support/fault.js';
import type { IndexingOp } from '../support/fault.js';
import { checkTensor } from './apply.js';
import { elementsIn } from './host.js';
import type { Tensor } from './tensor.js';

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

/** With a `length`, the index is a vector, and only its start counts. */
export function checkIndices(op: IndexingOp, index: Tensor, limit: number, length?: number): void {
  checkIndexType(op, checkTensor(op, index).type);
  if (index.type.shape.includes(0) || length === 0) return;
  checkIndexable(op, index.type.shape, limit);
  if (index.view === undefined) return;
  const view =
    length === undefined ? index.view : makeView(index.view.storage, index.dtype, { ...index.view, shape: [length] });
  const bytes = peekSpan(index.device, view);
  if (bytes === undefined) return;
  const at = findBadIndex(bytes, view, limit);
  if (at >= 0) throw errorOf({ kind: op, value: elementsIn(bytes, index.dtype)[at], limit });
}

/** Offsets into `length` indices start at 0 and never fall. Returns the last, if they are on the host. */
export function checkOffsets({ view, device }: Tensor, length: number): number | undefined {
  const bytes = view === undefined || view.shape[0] === 0 ? undefined : peekSpan(device, view);
  if (view === undefined || bytes === undefined) return undefined;
  const words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.byteLength / 4);
  const wide = view.dtype === 'int64';
  let last = 0;
  for (let bag = 0, at = 0; bag < view.shape[0]; bag++, at += view.strides[0]) {
    const offset = wide ? words[2 * at] + 2 ** 32 * (words[2 * at + 1] | 0) : words[at] | 0;
    if (offset < last || offset > (bag === 0 ? 0 : length)) {
      throw errorOf({ kind: 'bagOffsets', value: elementsIn(bytes, view.dtype)[at], limit: length });
    }
    last = offset;
  }
  return last;
}
