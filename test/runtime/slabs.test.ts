import assert from 'node:assert/strict';
import { sharedBuffers } from '../../lib/execute/slabs.js';
import { linear } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertClose, compileNow, random } from '../support/compare.js';

const megabyte = 1 << 20;

describe('the slabs of packed weights', () => {
  it('hold aligned buffers that do not overlap, and leave out huge ones and a small rest', () => {
    const lengths = [30 * megabyte + 4, 200 * megabyte, 100, 20 * megabyte, 3 * megabyte];
    const [first, huge, second, third, rest] = sharedBuffers(lengths);
    assert.deepEqual([huge, rest], [undefined, undefined]);
    assert.ok(first && second && third);
    const pieces = [first, second, third];
    assert.equal(new Set(pieces.map(({ buffer }) => buffer)).size, 1);
    assert.deepEqual(
      pieces.map(({ byteOffset, byteLength }) => [byteOffset - first.byteOffset, byteLength]),
      [
        [0, lengths[0]],
        [30 * megabyte + 64, 100],
        [30 * megabyte + 192, lengths[3]],
      ],
    );
  });

  it('give each weight of a graph its own values, also after one is replaced', () => {
    const weights = Array.from({ length: 5 }, () => random(530, 530));
    const before = weights.map((weight) => weight.dataSync());
    const chain = (x: Tensor) => weights.reduce((hidden, weight) => linear(hidden, weight), x);
    const [x, compiled] = [random(20, 530), compileNow(chain)];
    const expected = chain(x);
    assertClose(compiled(x), expected);
    assert.ok(weights.every(({ view }) => view?.storage.isEvicted));
    weights.forEach((weight, at) => assert.deepEqual(weight.dataSync(), before[at]));
    weights[2] = weights[2].neg();
    assertClose(compiled(x), expected.neg());
  });
});
