// The seeds are fixed, and each bound is about five standard errors.
import assert from 'node:assert/strict';
import { Generator, manualSeed, rand, randn } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';

const count = 400_000;

function seeded(seed: number | bigint): { generator: Generator } {
  return { generator: new Generator(seed) };
}

function assertMean(
  values: Float32Array,
  of: (value: number, at: number) => number,
  mean: number,
  spread: number,
): void {
  const found = values.reduce((sum, value, at) => sum + of(value, at), 0) / values.length;
  assert.ok(Math.abs(found - mean) < (5 * spread) / Math.sqrt(values.length), `${found} is too far from ${mean}`);
}

/** Threefry-2x32-20, from its paper (Salmon et al., 2011). */
function threefry([key0, key1]: readonly number[], counter: readonly number[]): number[] {
  const keys = [key0, key1, key0 ^ key1 ^ 0x1bd11bda];
  let [x, y] = [counter[0] + key0, counter[1] + key1];
  for (let round = 0; round < 20; round++) {
    const bits = [13, 15, 26, 6, 17, 29, 16, 24][round % 8];
    x = (x + y) | 0;
    y = ((y << bits) | (y >>> (32 - bits))) ^ x;
    const injection = (round + 1) / 4;
    if (Number.isInteger(injection)) [x, y] = [x + keys[injection % 3], y + keys[(injection + 1) % 3] + injection];
  }
  return [x >>> 0, y >>> 0];
}

describe('random draws', () => {
  it('rand is uniform', () => {
    const values = rand([count], seeded(1)).dataSync('float32');
    assert.ok(values.every((value) => value >= 0 && value < 1));
    assertMean(values, (value) => value, 1 / 2, 0.29);
    assertMean(values, (value) => value ** 2, 1 / 3, 0.3);
    for (let bin = 0; bin < 10; bin++) assertMean(values, (value) => Number(Math.floor(value * 10) === bin), 0.1, 0.3);
  });

  it('randn is normal, also in its tails', () => {
    const values = randn([count], seeded(2)).dataSync('float32');
    assertMean(values, (value) => value, 0, 1);
    assertMean(values, (value) => value ** 2, 1, Math.SQRT2);
    assertMean(values, (value) => value ** 3, 0, Math.sqrt(15));
    assertMean(values, (value) => value ** 4, 3, Math.sqrt(96));
    assertMean(values, (value) => Number(value < 1), 0.841345, 0.37);
    assertMean(values, (value) => Number(Math.abs(value) > 3), 0.0027, 0.052);
  });

  it('are unrelated to their neighbours, to the next draw and to the next seed', () => {
    const options = seeded(3);
    const [first, ...others] = [options, options, seeded(4)].map((each) => randn([count], each).dataSync('float32'));
    for (const lag of [1, 4, 16]) assertMean(first, (value, at) => value * first[(at + lag) % count], 0, 1);
    for (const other of others) assertMean(first, (value, at) => value * other[at], 0, 1);
  });

  it('are the same on every instruction set and thread count', () => {
    const generator = new Generator(7n + (9n << 32n));
    for (const draw of [0, 1]) {
      const key = threefry([7, 9], [draw, 0]);
      const expected = Float32Array.from({ length: 20_001 }, (_, at) => (threefry(key, [at, 0])[0] >>> 8) / 2 ** 24);
      assert.deepEqual(rand([20_001], { generator }).dataSync(), expected);
    }
  });

  it('repeat after manualSeed, and differ without it', () => {
    const twoDraws = (): Tensor[] => [rand([9]), randn([9])];
    manualSeed(5);
    const [first, later] = [twoDraws(), twoDraws()];
    manualSeed(5n);
    assert.equal(JSON.stringify(twoDraws()), JSON.stringify(first));
    assert.notDeepEqual(later[0].toArray(), first[0].toArray());
  });

  it('leave the default generator alone when they have their own', () => {
    manualSeed(6);
    const own = rand([9], seeded(6));
    assert.deepEqual(rand([9]).toArray(), own.toArray());
  });

  it('differ between generators with no seed', () => {
    const unseeded = (): Tensor => rand([9], { generator: new Generator() });
    assert.notDeepEqual(unseeded().toArray(), unseeded().toArray());
  });

  it('come in every float dtype, and stay below 1 in the narrow ones', () => {
    for (const dtype of ['float64', 'float16', 'bfloat16'] as const) {
      const uniform = rand([100, 1000], { dtype, ...seeded(8) });
      assert.deepEqual([uniform.dtype, uniform.shape, randn([], { dtype }).dtype], [dtype, [100, 1000], dtype]);
      assert.ok(uniform.amax().item() < 1 && uniform.amax().item() > 0.99);
    }
    assert.deepEqual(rand([2, 0]).toArray(), [[], []]);
  });
});
