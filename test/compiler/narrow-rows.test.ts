import assert from 'node:assert/strict';
import { layerNorm, linear, profile, scaledDotProductAttention } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertAllClose, compileNow, random } from '../support/compare.js';
import { rewritesIn } from './passes.js';

const width = 8;
const [query, key, value, output] = Array.from({ length: 4 }, () => random(width, width));

function layer(x: Tensor, options: Parameters<typeof scaledDotProductAttention>[3] = {}) {
  const [q, k, v] = [query, key, value].map((weight) => linear(x, weight).unflatten(-1, [2, 4]).transpose(1, 2));
  const attended = scaledDotProductAttention(q, k, v, options).transpose(1, 2).flatten(-2).add(x);
  return linear(layerNorm(attended, [width]), output)
    .gelu()
    .add(attended);
}

const [perQuery, perKey] = [random(width, width), random(1, width).gt(-0.5)];

/** All sizes are equal, so that rows cut along the wrong dimension would still fit. */
const x = random(width, width, width);

const narrowed: Record<string, (x: Tensor) => Tensor | Tensor[]> = {
  'one token': (y) => layer(y).select(1, 0),
  'a mask for each query': (y) => layer(y, { attnMask: perQuery }).slice(1, 2, 5),
  'a mask for all queries': (y) => layer(y, { attnMask: perKey }).slice(1, 7),
  'what follows causal attention': (y) => layer(y, { isCausal: true }).slice(1, 3, 4),
  'one item of the batch': (y) => layer(y).select(0, 3),
  'a bias for each row': (y) => linear(y, query, perQuery).slice(1, 1, 3),
  'a sum with its own transpose': (y) => {
    const projected = linear(y, query);
    return linear(projected.add(projected.transpose(0, 1)), key).select(1, 2);
  },
};

const left: typeof narrowed = {
  'a result that is also read whole': (y) => [linear(y, query)].flatMap((all) => [all.select(1, 0), all.sum(1)]),
  'two different slices': (y) => [linear(y, query)].flatMap((all) => [all.select(1, 0), all.select(1, 1)]),
  'a slice of the features': (y) => layer(y).slice(2, 0, 3),
  'a norm over the rows too': (y) => layerNorm(y, [width, width]).select(1, 0),
  'rows that a reshape has mixed': (y) => linear(y, query).reshape([4, width, 16]).select(1, 5),
};

describe('narrow-rows', () => {
  for (const [name, fn] of Object.entries({ ...narrowed, ...left })) {
    it(`${name in left ? 'leaves' : 'narrows'} ${name}`, async () => {
      assert.equal((await rewritesIn(fn, x))['narrow-rows'], name in left ? 0 : 1);
    });
  }

  it('changes no value', () => {
    // Each on an input of its own, or they would share nodes and need them whole.
    const fns = Object.values({ ...narrowed, ...left });
    const inputs = fns.map((_, at) => x.add(at / 8));
    const all = (...ys: Tensor[]) => fns.flatMap((fn, at) => fn(ys[at]));
    assertAllClose(compileNow(all, { fullgraph: true })(...inputs), all(...inputs), 1e-4);
  });

  it('leaves only the keys and values to be computed for every token, at any length', async () => {
    const first = (y: Tensor) => layer(y).select(1, 0);
    const compiled = compileNow(first, { dynamic: true });
    for (const y of [random(2, 5, width), random(3, 200, width)]) assertAllClose(compiled(y), first(y), 1e-4);
    const { launches } = await profile(compiled, random(2, 200, width));
    const projection = 2 * 2 * 200 * width * width;
    assert.ok(launches.reduce((sum, { flops }) => sum + flops, 0) < 3 * projection);
    assert.equal(compiled.stats().compiles, 1);
  });
});
