// Indices that are on the host already are checked at the op. A kernel checks the others, and a read then throws.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import { makeView } from '../execute/view.js';
import type { View } from '../execute/view.js';
import { checkIndexable, checkIndexType } from '../ir/primitives.js';
import { product } from '../ir/size.js';
import { countsFromEnd, errorOf } from '../support/fault.js';
import type { Fault, IndexingOp } from '../support/fault.js';
import { checkTensor } from './apply.js';
import { elementsIn } from './host.js';
import { activeRecorder } from './recorder.js';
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
function findBadIndex(bytes: Uint8Array, view: View, lowest: number, limit: number): number {
  // As 32-bit words, because bigints are slow.
  const words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.byteLength / 4);
  const wide = view.dtype === 'int64';
  const { shape, strides } = view.contiguous ? { shape: [product(view.shape)], strides: [1] } : view;
  const search = (dim: number, start: number): number => {
    const [stride, innermost] = [strides[dim], dim === shape.length - 1];
    for (let left = stride === 0 ? 1 : shape[dim], at = start; left > 0; left--, at += stride) {
      if (innermost) {
        const index = wide ? words[2 * at] + 2 ** 32 * (words[2 * at + 1] | 0) : words[at] | 0;
        if (index < lowest || index >= limit) return at;
        continue;
      }
      const found = search(dim + 1, at);
      if (found >= 0) return found;
    }
    return -1;
  };
  return search(0, 0);
}

/** Likewise for offsets into `length` indices, which start at 0 and never fall. */
function findBadOffset(bytes: Uint8Array, view: View, length: number): number {
  const words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.byteLength / 4);
  const wide = view.dtype === 'int64';
  let last = 0;
  for (let bag = 0, at = 0; bag < view.shape[0]; bag++, at += view.strides[0]) {
    const offset = wide ? words[2 * at] + 2 ** 32 * (words[2 * at + 1] | 0) : words[at] | 0;
    if (offset < last || offset > (bag === 0 ? 0 : length)) return at;
    last = offset;
  }
  return -1;
}

/** With a `length`, the index is a vector, and only its start counts. */
export interface IndexCheck {
  readonly kind: IndexingOp | 'bagOffsets';
  readonly limit: number;
  readonly length?: number;
}

/** Nothing is found in indices that are not on the host. */
export function findIndexFault(index: Tensor, { kind, limit, length }: IndexCheck): Fault | undefined {
  const { view: whole, device } = index;
  if (whole === undefined) return undefined;
  const view = length === undefined ? whole : makeView(whole.storage, whole.dtype, { ...whole, shape: [length] });
  const bytes = peekSpan(device, view);
  if (bytes === undefined) return undefined;
  const at =
    kind === 'bagOffsets'
      ? findBadOffset(bytes, view, limit)
      : findBadIndex(bytes, view, countsFromEnd(kind) ? -limit : 0, limit);
  return at < 0 ? undefined : { kind, value: elementsIn(bytes, view.dtype)[at], limit };
}

function check(index: Tensor, indexCheck: IndexCheck): void {
  if (activeRecorder()?.defersChecks === true) return;
  activeRecorder()?.onIndexCheck?.(index, indexCheck);
  const fault = findIndexFault(index, indexCheck);
  if (fault === undefined) return;
  activeRecorder()?.forbidReplay?.('an index is out of range');
  throw errorOf(fault);
}

export function checkIndices(op: IndexingOp, index: Tensor, limit: number, length?: number): void {
  checkIndexType(op, checkTensor(op, index).type);
  if (index.type.shape.includes(0) || length === 0) return;
  checkIndexable(op, index.type.shape, limit);
  check(index, { kind: op, limit, length });
}

/** Returns the last, if they are on the host. */
export function checkOffsets(offsets: Tensor, length: number): number | undefined {
  if (offsets.type.shape[0] === 0 || activeRecorder()?.defersChecks === true) return undefined;
  check(offsets, { kind: 'bagOffsets', limit: length });
  const bytes = offsets.view && peekSpan(offsets.device, offsets.view);
  return bytes && Number(elementsIn(bytes, offsets.dtype).at(-1));
}
