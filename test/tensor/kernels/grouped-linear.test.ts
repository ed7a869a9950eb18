import assert from 'node:assert/strict';
import { groupedLinear, ones, stack, tensor } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { assertClose, compileNow, random } from '../../support/compare.js';

const chosenBy = (scores: Tensor) => scores.topk(2).indices;

/** Every expert on every row, and then the chosen ones. */
function plain(x: Tensor, weight: Tensor, experts: Tensor): Tensor {
  const all = stack(
    weight.unbind(0).map((each) => x.linear(each)),
    1,
  );
  return all.gather(1, experts.unsqueeze(2).expand([-1, -1, weight.size(1)]));
}

describe('groupedLinear', () => {
  it('is right past the edges of its blocks, in any dtype and order of the weight', () => {
    const [x, experts] = [random(150, 131), chosenBy(random(150, 3))];
    const weight = random(3, 1031, 131);
    for (const each of [weight, weight.to('bfloat16'), weight.to('float16'), random(3, 131, 70).transpose(1, 2)])
      assertClose(x.unsqueeze(1).groupedLinear(each, experts), plain(x, each, experts));
  });

  it('gives a row the same bits in any batch', () => {
    const [x, weight, experts] = [random(90, 1, 300), random(2, 260, 300), chosenBy(random(90, 2))];
    const alone = x.select(0, 77).groupedLinear(weight, experts.select(0, 77));
    assert.deepEqual(alone.dataSync(), x.groupedLinear(weight, experts).select(0, 77).dataSync());
  });

  it('routes any number of rows in one graph', () => {
    const [router, weight] = [random(5, 12), random(5, 7, 12)];
    const route = (x: Tensor) => x.unsqueeze(1).groupedLinear(weight, chosenBy(x.linear(router)));
    const compiled = compileNow(route, { dynamic: true, fullgraph: true });
    for (const x of [random(9, 12), random(40, 12)])
      assertClose(compiled(x), plain(x, weight, chosenBy(x.linear(router))));
    assert.equal(compiled.stats().compiles, 1);
  });

  it('says what is wrong', () => {
    const [x, weight] = [ones([2, 3]), ones([4, 5, 3])];
    assert.throws(
      () => groupedLinear(x, ones([5, 3]), tensor([0n])),
      /a weight of \[5, 3\], which is \[experts, outputs/,
    );
    assert.throws(() => groupedLinear(x, weight, tensor([0n, 1n, 2n])), /do not broadcast with experts of \[3\]/);
    assert.throws(() => groupedLinear(x, weight, ones([2])), /indices must be int64 or int32/);
    const shifted = compileNow((experts: Tensor) => groupedLinear(x, weight, experts.add(1)));
    assert.throws(() => shifted(tensor([0n, 3n])).dataSync(), /groupedLinear: index 4 is out of range .* size 4/);
  });
});
