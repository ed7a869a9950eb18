import { contiguousLayout, isContiguous } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { byteLengthOf } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import type { Memory, Storage } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';

/** A tensor's elements, which may still be on their way. */
export interface View extends Layout<number> {
  readonly storage: Storage;
  readonly dtype: DType;
  readonly contiguous: boolean;
}

export function makeView(storage: Storage, dtype: DType, layout: Layout<number>): View {
  const { shape, strides, offset } = layout;
  return { storage, dtype, shape, strides, offset, contiguous: isContiguous(layout) };
}

export function wholeView(storage: Storage, { shape, dtype }: TensorType<number>): View {
  return makeView(storage, dtype, contiguousLayout(shape));
}

/** Those of a contiguous view. It may queue a job to bring them back, so look at the storage's job afterwards. */
export function bytesOf(view: View): Memory {
  const bytes = view.storage.acquire();
  const length = byteLengthOf(view);
  if (length === bytes.byteLength) return bytes;
  const start = length === 0 ? 0 : view.offset * bytesPerElement[view.dtype];
  return bytes.subarray(start, start + length);
}

/** Tells the views of one storage apart. */
export function layoutKey({ shape, strides, offset }: Layout<number>): string {
  return `${offset}+${shape.join()}*${strides.join()}`;
}
