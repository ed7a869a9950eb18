// A tensor's elements as files hold them: row by row, in its own dtype.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import * as build from '../ir/build.js';
import type { TensorType } from '../ir/shape.js';
import { transform } from './host.js';
import { Tensor } from './tensor.js';

/** The bytes become the tensor's own. */
export function tensorOver(bytes: Uint8Array, type: TensorType<number>, device: Device): Tensor {
  return new Tensor(type, device, backendOf(device).adopt(bytes, type));
}

/** Holds on to the value now, and makes a copy of it when asked. */
export function bytesReader(tensor: Tensor): () => Promise<Uint8Array> {
  const { device } = tensor;
  const view = tensor.materialise('hostRead');
  return () => backendOf(device).read(view.contiguous ? view : transform(device, view, build.copy));
}
