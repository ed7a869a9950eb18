import assert from 'node:assert/strict';
import { precompile } from '../../lib/capture/precompile.js';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import * as build from '../../lib/ir/build.js';
import { makeGraph } from '../../lib/ir/graph.js';
import { cudaTarget } from '../../lib/lower/cuda/target.js';
import { assertAllClose, assertClose, compileNow, random } from '../support/compare.js';
import { agreesAtAllSizes, agreesCompiled, agreesWithCpu, planOf } from './agreement.js';
import type { Fn, Input } from './agreement.js';

const keepdim = { keepdim: true };
const ids = (...values: number[]) => tf.tensor(values, { dtype: 'int64' });

const fusions: Record<string, [fn: Fn, inputs: Input[], launches: number]> = {
  'fuses bias and relu into the row sum': [(x, bias) => x.add(bias).relu().sum(1), [[7, 33], [33]], 1],
  'folds transposes, slices and reshapes into one loop': [
    (x, y) => x.transpose(0, 1).slice(1, 2).reshape([35, 16]).tanh().mul(y),
    [
      [18, 35],
      [35, 1],
    ],
    1,
  ],
  'fuses the phases of a softmax, along a row or down the columns': [
    (x, y, z) => [x.softmax(-1), y.softmax(1), z.softmax(1)],
    [
      [5, 301],
      [3, 300, 21],
      [9, 20, 64],
    ],
    3,
  ],
  'stores both the residual and its norm from one kernel': [
    (x, y) => [x.add(y), x.add(y).layerNorm([384]).gelu()],
    [
      [13, 384],
      [13, 384],
    ],
    1,
  ],
  'gives sibling reductions one walk over their input': [
    (x) => [x.sum(1), x.amax(1), x.argmin(1), x.var(1)],
    [[61, 76]],
    1,
  ],
  'gathers rows inside the norm that follows': [
    (index, table) => tf.embedding(index, table).rmsNorm([1024]),
    [ids(3, 0, 8, 3, 1), [9, 1024]],
    1,
  ],
  'lets the parts of a cat write into it, at offsets that no vector fits': [
    (x, y) => [tf.cat([x.exp(), x.neg()], 1), tf.cat([y.slice(0, 0, 1), y.neg()], 0)],
    [[64, 68], [4096]],
    3,
  ],
  'launches nothing for views of an input, or for empty results': [
    (x) => [x.transpose(0, 1).slice(0, 1), x.slice(0, 0, 0).exp()],
    [[4, 5]],
    0,
  ],
  'transposes through shared memory, with ragged tiles': [
    (x, y) => x.transpose(1, 2).add(y.to('float64').transpose(1, 2)),
    [
      [2, 70, 45],
      [2, 70, 45],
    ],
    1,
  ],
  'splits a long row between blocks, with a launch for each walk': [
    (x) => [x.softmax(0), x.mul(0.001).sum()],
    [[100_003]],
    3,
  ],
  'splits long columns, and long rows of vectors': [
    (x, y) => [x.mean(0), y.var(1)],
    [
      [20_000, 8],
      [2, 40_000],
    ],
    5,
  ],
  'has vectors of every width': [
    (x) => (['float16', 'bfloat16', 'float64', 'int8', 'bool'] as const).map((dtype) => x.mul(9).to(dtype)),
    [[4104]],
    1,
  ],
  'reports no error from the threads past the last row': [
    (a, index) => [a.div(a, { roundingMode: 'floor' }).sum(1), a.gather(1, index.sub(1)).sum(1)],
    [
      tf.tensor(
        [
          [5, 6, 7],
          [1, 2, 3],
        ],
        { dtype: 'int32' },
      ),
      ids(3, 1, 2, 2, 2, 1).reshape([2, 3]),
    ],
    1,
  ],
};

describe('fusion on a GPU', () => {
  for (const [behaviour, [fn, inputs, launches]] of Object.entries(fusions)) {
    it(behaviour, () => assert.equal(agreesCompiled(fn, inputs), launches));
  }

  it('rounds between fused ops as the CPU does', () => {
    const fn = (x: Tensor, half: Tensor) => [x.mul(3e13).softmax(-1), half.add(1).sub(half), x.mul(1.1).add(x)];
    agreesCompiled(fn, [tf.tensor([[0.3, -0.7, 0.9, 0.1]]), tf.tensor([256], { dtype: 'bfloat16' })], 0);
  });

  it('reads a row of a norm once, in vectors, and keeps it in registers', async () => {
    const { source } = await planOf(
      (x, y) => x.add(y).layerNorm([384]),
      [
        [64, 384],
        [64, 384],
      ],
    );
    const withVectors = source.slice(0, source.indexOf('return;'));
    assert.equal(withVectors.match(/loadLanes/g)?.length, 2);
    assert.doesNotMatch(withVectors, /widen</);
  });

  it('emits the kernels of equal layers once', async () => {
    const layers = (x: Tensor, ...weights: Tensor[]) => weights.reduce((h, weight) => h.linear(weight).tanh(), x);
    const { names } = await planOf(layers, [
      [4, 16],
      [16, 16],
      [16, 16],
    ]);
    assert.deepEqual(names, ['cublasLt', 'kernel0', 'cublasLt', 'kernel0']);
  });

  it('takes inputs at addresses that no vector fits, with the same kernels', () => {
    const fn = (x: Tensor) => [x.reshape([16, 512]).softmax(1), x.reshape([512, 16]).neg().sum(0)];
    const [compiled, whole] = [compileNow(fn), random(8200)];
    for (const start of [0, 1, 2]) {
      const part = (of: Tensor) => of.slice(0, start, start + 8192);
      assertAllClose(compiled(part(whole.to('cuda'))), fn(part(whole)));
    }
    assert.equal(compiled.stats().compiles, 1);
  });

  it('serves any sizes with one variant', () => {
    const fn = (x: Tensor) => [x.softmax(1), x.amax(0), x.transpose(0, 1).neg(), x.add(x.sum(1, keepdim)), x.mean()];
    const shapes = [
      [40, 64],
      [3, 1001],
      [257, 6],
      [2, 2],
      [300, 132],
    ];
    assert.equal(
      agreesAtAllSizes(
        fn,
        shapes.map((shape) => [shape]),
      ),
      1,
    );
  });

  it('serves short rows with the kernels that split a long one', () => {
    assert.equal(
      agreesAtAllSizes((x) => x.logSoftmax(1), [[[2, 50_000]], [[3, 5]], [[9, 1030]]]),
      1,
    );
  });

  it('gives up a split where the parts of far more rows would fill the GPU', async () => {
    const sum = tf.compile((x: Tensor) => x.sum(1), { dynamic: true });
    const compilesAfter = async (...shape: number[]) => {
      precompile(() => sum(tf.zeros(shape).to('cuda')));
      await sum.ready();
      return sum.stats().compiles;
    };
    const counts = [await compilesAfter(2, 50_000), await compilesAfter(900, 3), await compilesAfter(2 ** 21, 3)];
    assert.deepEqual(counts, [1, 1, 2]);
  });

  it('indexes in 64 bits where 32 would not do', () => {
    const [x, start] = [random(15), 2 ** 32 + 7];
    const far = compileNow((row: Tensor) =>
      row
        .expand([2 ** 29, 15])
        .flatten()
        .slice(0, start, start + 40)
        .neg(),
    );
    const expected = x.indexSelect(0, tf.arange(start, start + 40).remainder(15)).neg();
    assertClose(far(x.to('cuda')), expected, 0);
  });

  it("draws the CPU's random numbers", () => {
    const draw = (x: Tensor) => {
      const options = { generator: new tf.Generator(5), device: x.device };
      return [tf.rand([3, 700], options), tf.randn([999], options).add(x)];
    };
    const [[uniform, normal], onCpu] = [compileNow(draw)(tf.zeros([], { device: 'cuda' })), draw(tf.zeros([]))];
    assertClose(uniform, onCpu[0], 0);
    assertClose(normal, onCpu[1], 1e-6);
  });

  it('reports a bad index or a division by zero, and carries on', () => {
    const lookUp = compileNow((table: Tensor, index: Tensor) => tf.embedding(index.add(0), table).sum(1));
    const table = random(9, 40).to('cuda');
    for (const bad of [9, -1, 2 ** 32 + 1])
      assert.throws(() => lookUp(table, ids(1, bad).to('cuda')).toArray(), new RegExp(`embedding: .*${bad}`));
    assert.throws(() => ids(4, 2).to('cuda').remainder(ids(1, 0).to('cuda')).toArray(), /division by zero/);
    assertClose(lookUp(table, ids(8).to('cuda')), table.to('cpu').slice(0, 8).sum(1));
  });
});

describe('eager ops on a GPU', () => {
  it('share no plan between ops of one name', () =>
    agreesWithCpu((x) => [x.gelu(), x.gelu({ approximate: 'tanh' })], [[50]], 1e-6));

  it('serve other sizes and scalars with the same kernel', () => {
    const sourceOf = (shape: number[], factor: number) => {
      const inputs = [shape, shape.slice(1)].map((each) => build.input({ shape: each, dtype: 'float32' }));
      const graph = makeGraph(inputs, [build.mul(build.add(inputs[0], inputs[1]), factor)]);
      return cudaTarget({ architecture: 90, multiprocessors: 132 })
        .lowerEager(graph)
        .modules.map(({ source }) => source);
    };
    assert.deepEqual(sourceOf([700, 384], 0.5), sourceOf([96, 96], 96));
  });

  it('have vectors, tiles and split reductions too', () => {
    agreesWithCpu(
      (x, bias) => [x.add(bias), x.softmax(1), x.sum(0), x.transpose(0, 1).neg(), x.mul(0.01).sum()],
      [[130, 260], [260]],
    );
  });
});
