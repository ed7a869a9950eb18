import { tensor } from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { Encoding } from './template.js';

/** Each is int64, [batch, length]. */
export interface TokenBatch {
  ids: Tensor;
  /** 1 for a token, 0 for padding. */
  mask: Tensor;
  typeIds: Tensor;
}

/** To the longest. */
export function pad(encodings: readonly Encoding[], padId: number, onLeft: boolean, device: Device): TokenBatch {
  const length = encodings.reduce((longest, { ids }) => Math.max(longest, ids.length), 0);
  const matrix = (padding: number, valueAt: (encoding: Encoding, position: number) => number): Tensor => {
    const values = new BigInt64Array(encodings.length * length).fill(BigInt(padding));
    encodings.forEach((encoding, row) => {
      const start = row * length + (onLeft ? length - encoding.ids.length : 0);
      for (let at = 0; at < encoding.ids.length; at++) values[start + at] = BigInt(valueAt(encoding, at));
    });
    return tensor(values, { shape: [encodings.length, length], device });
  };
  return {
    ids: matrix(padId, ({ ids }, at) => ids[at]),
    mask: matrix(0, () => 1),
    typeIds: matrix(0, ({ typeIds }, at) => typeIds[at]),
  };
}
