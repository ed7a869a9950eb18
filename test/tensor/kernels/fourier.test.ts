import assert from 'node:assert/strict';
import { fft, hannWindow, irfft, ones, stack, stft, tensor, zeros, zerosLike } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { assertClose, compileNow, random } from '../../support/compare.js';

/** Some bins of each row of [rows, length, 2], by the definition. */
function plainBins(x: Tensor, bins: number[]): Tensor {
  const [rows, length] = x.shape;
  const values = x.dataSync('float64');
  const sums = new Float64Array(rows * bins.length * 2);
  bins.forEach((bin, slot) => {
    for (let at = 0; at < length; at++) {
      const angle = (-2 * Math.PI * ((bin * at) % length)) / length;
      const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
      for (let row = 0; row < rows; row++) {
        const [from, to] = [2 * (row * length + at), 2 * (row * bins.length + slot)];
        sums[to] += values[from] * cos - values[from + 1] * sin;
        sums[to + 1] += values[from] * sin + values[from + 1] * cos;
      }
    }
  });
  return tensor(sums, { shape: [rows, bins.length, 2] }).to(x.dtype);
}

const binsAt = (x: Tensor, bins: number[]) => x.indexSelect(1, tensor(bins, { dtype: 'int64' }));
const someBins = (count: number) =>
  Array.from({ length: Math.min(count, 24) }, (_, at) => (count - 1 + at * 7919) % count);

describe('Fourier transforms', () => {
  // Every radix, primes that need a convolution, and lengths past a vector's and then a thread's scratch memory.
  const lengths = [
    ...Array.from({ length: 66 }, (_, at) => at + 1),
    74,
    128,
    400,
    961,
    1009,
    2048,
    20_000,
    70_001,
    2 ** 18,
  ];

  for (const [dtype, tolerance] of [
    ['float32', 2e-6],
    ['float64', 1e-13],
  ] as const) {
    it(`follow their definition at any length, in ${dtype}`, () => {
      for (const length of lengths) {
        const x = random(length > 2048 ? 2 : 19, length, 2).to(dtype);
        const [bins, lowBins] = [someBins(length), someBins(Math.floor(length / 2) + 1)];
        assertClose(binsAt(x.fft(), bins), plainBins(x, bins), tolerance);
        assertClose(x.fft().ifft(), x, tolerance);
        const real = x.select(2, 0);
        assertClose(binsAt(real.rfft(), lowBins), plainBins(stack([real, zerosLike(real)], 2), lowBins), tolerance);
        assertClose(real.rfft().irfft({ n: length }), real, tolerance);
      }
    });
  }

  it('give a row the same bits whatever its layout and its neighbours', () => {
    const x = random(35, 400);
    const all = x.rfft();
    assert.deepEqual(x.select(0, 34).rfft().dataSync(), all.select(0, 34).dataSync());
    const byColumns = x.transpose(0, 1).neg().neg().rfft({ dim: 0 });
    assert.deepEqual(byColumns.transpose(0, 1).dataSync(), all.dataSync());
  });

  it('give the frames of a signal, at any of its lengths, from one variant', () => {
    const window = hannWindow(400);
    const power = (x: Tensor) => x.stft(400, { hopLength: 160, window }).square().sum(-1);
    const compiled = compileNow(power, { dynamic: true, fullgraph: true });
    for (const time of [5000, 3333, 201]) {
      const x = random(2, time);
      const padded = x.pad([200, 200], { mode: 'reflect' });
      const frames = Array.from({ length: Math.floor(time / 160) + 1 }, (_, at) => padded.narrow(1, at * 160, 400));
      assertClose(compiled(x), stack(frames, 2).transpose(1, 2).mul(window).rfft().square().sum(-1).transpose(1, 2));
    }
    assert.deepEqual([compiled.stats().compiles, compiled.stats().eagerRuns], [1, 0]);
  });

  it('take a length that changes from call to call', () => {
    const roundTrip = (x: Tensor) => x.rfft({ norm: 'ortho' }).ifft().irfft();
    const compiled = compileNow(roundTrip, { dynamic: true, fullgraph: true });
    for (const x of [random(3, 12), random(5, 75), random(4, 146)]) assertClose(compiled(x), roundTrip(x));
    assert.equal(compiled.stats().compiles, 1);
    assertClose(random(3, 0).rfft({ n: 6 }), zeros([3, 4, 2]));
  });

  it('say what is wrong with their operands', () => {
    assert.throws(() => fft(ones([8])), /fft: takes complex values as \[\.\.\., length, 2\].* not \[8\]/);
    assert.throws(() => irfft(ones([1, 2])), /irfft: cannot transform 0 points/);
    assert.throws(() => ones([1]).rfft({ n: 2 ** 24 + 1 }), /only 1 to 16777216/);
    assert.throws(
      () => stft(ones([200]), 400),
      /frames of 400 with padMode "reflect" need at least 201 samples, not 200/,
    );
    assert.throws(() => stft(ones([99]), 8, { window: hannWindow(6) }), /not a vector of winLength, which is 8/);
    assert.throws(() => stft(ones([99]), 8, { window: ones([8], { dtype: 'float64' }) }), /the window is float64/);
  });
});
