import assert from 'node:assert/strict';
import { precompile } from '../../lib/capture/precompile.js';
import { compile, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

describe('precompile', () => {
  it('compiles with no run, and still gives a result that is used', async () => {
    const scaled = compile((x: Tensor) => x.mul(3).add(1));
    const results: Tensor[] = [];
    precompile(() => results.push(scaled(tensor([1, 2]))));
    await scaled.ready();
    const { compiles, compiledRuns, eagerRuns } = scaled.stats();
    assert.deepEqual([compiles, compiledRuns, eagerRuns], [1, 0, 0]);
    assert.deepEqual(results[0].toArray(), [4, 7]);
    assert.deepEqual(scaled(tensor([3, 4])).toArray(), [10, 13]);
    assert.deepEqual([scaled.stats().compiles, scaled.stats().compiledRuns], [1, 1]);
  });

  it('runs what a graph break needs, and ends with an error', async () => {
    const shifted = compile((x: Tensor) => x.add(Number(x.sum().item())));
    const call = () => assert.deepEqual(shifted(tensor([1, 2])).toArray(), [4, 5]);
    precompile(call);
    assert.throws(() => precompile(() => assert.fail('in the work')), /in the work/);
    await shifted.ready();
    const before = shifted.stats().compiledRuns;
    call();
    assert.equal(shifted.stats().compiledRuns, before + 2);
  });
});
