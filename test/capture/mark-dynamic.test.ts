import assert from 'node:assert/strict';
import { explain, markDynamic, tensor } from '../../lib/index.js';
import type { CompileOptions, Tensor } from '../../lib/index.js';
import { assertClose, compileNow, random } from '../support/compare.js';

describe('markDynamic', () => {
  const fn = (x: Tensor, mask: Tensor) =>
    x
      .mul(mask)
      .reshape([x.size(0) * 2, -1])
      .sum(0)
      .div(x.size(0));

  function variantsFor(sizes: number[], options?: CompileOptions) {
    const f = compileNow(fn, { backend: (graph) => (inputs) => graph.run(inputs), fullgraph: true, ...options });
    sizes.forEach((size, call) => {
      const [x, mask] = [random(size, 6), random(size, 1)];
      assertClose(f(call === 0 ? markDynamic(x, 0) : x, mask), fn(x, mask));
    });
    return f.stats().compiles;
  }

  it('compiles once for all sizes of that dimension, and of what follows from it', () => {
    for (const options of [{}, { dynamic: false }, { pure: true }]) assert.equal(variantsFor([5, 7, 1, 6], options), 1);
  });

  it('leaves the other dimensions fixed', async () => {
    const { graphs } = await explain((x: Tensor) => x.relu(), markDynamic(random(4, 4), -1));
    assert.match(graphs[0].guards[0], /^size 0 of argument x .* is 4$/);
    assert.match(graphs[0].guards[1], /^s1 > 0/);
  });

  it('refuses a dimension that the tensor lacks', () => {
    assert.throws(() => markDynamic(random(2), 1), /^RangeError: markDynamic/);
    assert.throws(() => markDynamic(tensor(1), 0), /has no dimensions/);
    assert.throws(() => markDynamic([1] as never, 0), /^TypeError: markDynamic/);
  });
});
