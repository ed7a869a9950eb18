import assert from 'node:assert/strict';
import { Generator, randint, tensor } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { byteConvolution, byteLinear, nibbleLinear } from '../../../lib/tensor/byte-layers.js';
import { assertAllClose, assertClose, compileNow, random } from '../../support/compare.js';

type Byte = 'uint8' | 'int8';

const generator = new Generator(1);

function bytes(dtype: Byte, ...shape: number[]) {
  const lowest = dtype === 'int8' ? -128 : 0;
  return randint(lowest, lowest + 256, shape, { generator }).to(dtype);
}

interface Case {
  channels: number;
  taps: number[];
  groups?: number;
  stride?: number[];
  dilation?: number[];
  types?: [Byte, Byte];
  shifted?: boolean;
}

/** `channels` are those of a group. The reference is in float64. */
function convolutionOf(given: Case) {
  const { channels, taps, groups = 1, stride = [1, 1], dilation = [1, 1], types = ['uint8', 'int8'], shifted } = given;
  const outputs = groups * (groups > 4 ? 1 : 19);
  const [input, weight] = [bytes(types[0], 2, channels * groups, 9, 11), bytes(types[1], outputs, channels, ...taps)];
  const zeroPoints = [bytes(types[0]), ...(shifted ? [bytes(types[1], outputs)] : [])];
  const window = { taps, stride, dilation, padding: [1, 2], paddingAfter: [0, 1] };
  const levels = weight.to('float64').sub(zeroPoints.at(1)?.reshape([-1, 1, 1, 1]) ?? 0);
  const padded = input.to('float64').sub(zeroPoints[0]).pad([2, 1, 1, 0]);
  return {
    input,
    run: (image: Tensor) => byteConvolution(image, weight, zeroPoints, window, groups),
    expected: padded.conv2d(levels, undefined, { stride, dilation, groups }).to('int32'),
  };
}

describe('layers of bytes', () => {
  const cases: Record<string, Case> = {
    'whole blocks': { channels: 64, taps: [3, 3] },
    'part of a block, with strides': { channels: 45, taps: [2, 3], stride: [2, 3], dilation: [2, 1] },
    'signed pixels and unsigned weights': { channels: 33, taps: [1, 1], types: ['int8', 'uint8'] },
    "the weights' zero points": { channels: 20, taps: [3, 2], shifted: true },
    'few channels and many taps': { channels: 3, taps: [7, 7], stride: [2, 2] },
    'few channels whose sums pass 2^24': { channels: 9, taps: [5, 6], dilation: [2, 1], shifted: true },
    'few channels, in float32': { channels: 3, taps: [3, 3], dilation: [1, 2], shifted: true },
    'a group for each channel': { channels: 1, taps: [3, 3], groups: 24, types: ['int8', 'int8'] },
    'groups whose sums pass 2^24': { channels: 40, taps: [3, 3], groups: 2, shifted: true },
    'many such groups': { channels: 30, taps: [3, 3], groups: 65, types: ['uint8', 'uint8'] },
  };

  for (const [name, given] of Object.entries(cases)) {
    it(`convolve exactly: ${name}`, () => {
      const { input, run, expected } = convolutionOf(given);
      assert.deepEqual(run(input).dataSync(), expected.dataSync());
    });
  }

  it('convolve exactly with packed weights, at symbolic sizes', () => {
    const some = [1, 3, 8].map((at) => convolutionOf(Object.values(cases)[at]));
    const all = compileNow((images: Tensor[]) => some.map(({ run }, at) => run(images[at])), { dynamic: true });
    assertAllClose(
      all(some.map(({ input }) => input)),
      some.map(({ expected }) => expected),
      0,
    );
  });

  it('join linears only where they share the zero point and the scale', () => {
    const [weight, scales, bias] = [bytes('int8', 5, 70), random(5), random(5)];
    const [zeroPoint, other, scale] = [bytes('int8'), bytes('int8'), tensor(0.5)];
    const layers = [zeroPoint, zeroPoint, other].map((zero, at) => ({ zero, rows: weight.roll(at, 0) }));
    const run = (levels: Tensor) =>
      layers.map(({ zero, rows }) => byteLinear({ levels, zeroPoint: zero, scale }, rows, scales, bias));
    const input = bytes('int8', 2, 3, 70);
    const expected = layers.map(({ zero, rows }) =>
      input.float().sub(zero).linear(rows.float()).mul(scale.mul(scales)).add(bias),
    );
    assertAllClose(run(input), expected);
    assertAllClose(compileNow(run)(input), expected);
  });

  it('multiply floats by nibbles, by dot products and by tiles', () => {
    for (const [outputs, groups, length] of [
      [1, 1, 16],
      [21, 3, 16],
      [131, 23, 48],
      [140, 33, 32],
      [70, 1, 2064],
    ]) {
      const [weight, scales] = [bytes('uint8', outputs, (groups * length) / 2), random(outputs, groups).mul(0.01)];
      const levels = Array.from(weight.dataSync() as Uint8Array).flatMap((byte) => [(byte & 15) - 8, (byte >> 4) - 8]);
      const wide = tensor(levels, { shape: [outputs, groups, length], dtype: 'float64' }).mul(scales.unsqueeze(2));
      for (const rows of [1, 3, 4, 5, 20]) {
        const input = random(rows, groups * length);
        assertClose(nibbleLinear(input, weight, scales), input.to('float64').linear(wide.flatten(1)).float(), 1e-4);
      }
    }
  });

  it('name an operand that does not fit', () => {
    const input = { levels: bytes('uint8', 2, 4), zeroPoint: bytes('int8'), scale: tensor(0.5) };
    assert.throws(() => byteLinear(input, bytes('int8', 3, 4), random(3)), /zero point must be uint8\[\], not int8/);
    assert.throws(() => nibbleLinear(random(1, 8), bytes('uint8', 3, 4), random(3, 1)), /do not fit 4-bit weights/);
  });
});
