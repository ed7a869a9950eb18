// A tensor's elements as files hold them.
import { backendOf } from '../backend/devices.js';
import { makeView } from '../backend/view.js';
import type { View } from '../backend/view.js';
import * as build from '../ir/build.js';
import { byteLengthOf } from '../ir/shape.js';
import { bytesPerElement } from '../support/dtype.js';
import { transform } from './host.js';
import type { Tensor } from './tensor.js';

/** Kernels widen 16-bit floats and round them back, which would change the bits of a NaN. */
function asBytes(view: View): View {
  const offset = view.offset * bytesPerElement[view.dtype];
  return makeView(view.storage, 'uint8', { shape: [byteLengthOf(view)], strides: [1], offset });
}

/**
 * Holds on to the value now, and reads it when asked: row by row, in the tensor's own dtype. The bytes are a copy, since
 * an update may take over the tensor's buffer while they are still in use.
 */
export function bytesReader(tensor: Tensor): () => Promise<Uint8Array> {
  const { device } = tensor;
  const view = tensor.materialise('hostRead');
  return () => backendOf(device).read(transform(device, view.contiguous ? asBytes(view) : view, build.copy));
}
