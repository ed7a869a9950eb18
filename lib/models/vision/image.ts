import { types } from 'node:util';
import { describeValue } from '../../support/describe.js';
import { checkInteger } from '../../tensor/arguments.js';
import { tensor } from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';

/** Decoded pixels, row by row, as sharp's `raw()` gives them. Other fields are ignored. */
export interface RawImage {
  /** A byte for each channel of each pixel. */
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
  /** 1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGBA. Alpha is ignored. */
  readonly channels: number;
}

const maxSide = 1 << 15;
const maxPixels = 1 << 26;

/** An image that is resized by its shorter side grows in proportion to this. */
const maxAspectRatio = 256;

/** A copy, uint8 [height, width, channels]. */
export function imageTensor(op: string, image: RawImage, device: Device): Tensor {
  if (typeof image !== 'object' || image === null || ArrayBuffer.isView(image)) {
    throw new TypeError(
      `${op}: expected decoded pixels, { data, width, height, channels }, not ${describeValue(image)}`,
    );
  }
  const { data } = image;
  if (!types.isUint8Array(data) && !types.isUint8ClampedArray(data)) {
    throw new TypeError(`${op}: data must be a Buffer or a Uint8Array, not ${describeValue(data)}`);
  }
  const limits = [
    ['height', maxSide],
    ['width', maxSide],
    ['channels', 4],
  ] as const;
  const shape = limits.map(([name, limit]) => {
    const size = checkInteger(op, name, image[name]);
    if (size < 1 || size > limit) throw new RangeError(`${op}: ${name} must be from 1 to ${limit}, not ${size}`);
    return size;
  });
  const [height, width, channels] = shape;
  const pixels = `${width} x ${height} pixels`;
  if (height * width > maxPixels) throw new RangeError(`${op}: ${pixels} are over the limit of ${maxPixels}`);
  if (Math.max(height / width, width / height) > maxAspectRatio) {
    throw new RangeError(`${op}: of ${pixels}, one side is over ${maxAspectRatio} times the other`);
  }
  if (data.length !== height * width * channels) {
    throw new RangeError(
      `${op}: ${pixels} of ${channels} channels take ${height * width * channels} bytes, not ${data.length}`,
    );
  }
  return tensor(new Uint8Array(data.buffer, data.byteOffset, data.length), { shape, device });
}
