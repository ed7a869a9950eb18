import assert from 'node:assert/strict';
import { cat, compile, manualSeed, nn, relu, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, assertClose, compileNow } from '../support/compare.js';
import { noise } from '../tensor/numbers.js';

const kinds = ['int8', 'w8a8', 'w4a8'] as const;

function relativeError(found: Tensor, expected: Tensor): number {
  return Math.sqrt(found.float().sub(expected).square().sum().div(expected.square().sum()).item());
}

const perceptron = (): nn.Sequential => new nn.Sequential(new nn.Linear(100, 64), relu, new nn.Linear(64, 9));

class TiedModel extends nn.Module {
  readonly table = new nn.Embedding(50, 40);
  readonly mix = new nn.Linear(40, 40);
  readonly head = new nn.Linear(40, 50, { bias: false });

  constructor() {
    super();
    this.head.weight = this.table.weight;
  }

  forward(ids: Tensor): Tensor {
    return this.head.forward(this.mix.forward(this.table.forward(ids)));
  }
}

describe('nn.quantize', () => {
  beforeEach(() => manualSeed(1));

  for (const kind of kinds) {
    const limit = kind === 'w4a8' ? 0.13 : 0.02;

    it(`keeps the results of linear layers close with ${kind}, in place`, () => {
      for (const model of [perceptron(), new nn.Linear(100, 7)]) {
        const input = noise([2, 5, 100], 1);
        const [expected, before] = [model.forward(input), model.stateDict()];
        assert.equal(nn.quantize(model, kind), model);
        const error = relativeError(model.forward(input), expected);
        assert.ok(error > 0 && error < limit, `${error}`);
        assert.deepEqual(model.forward(zeros([0, 100])).shape, [0, expected.size(-1)]);
        // What the caller holds stays as it was.
        assert.ok(Object.values(before).every((weight) => weight.dataSync() instanceof Float32Array));
      }
    });

    it(`keeps a table tied to its head, in 8 bits, with ${kind}`, () => {
      const [model, ids] = [new TiedModel(), tensor([3, 49, 0], { dtype: 'int64' })];
      const expected = model.forward(ids);
      nn.quantize(model, kind);
      assert.equal(model.head.weight, model.table.weight);
      assert.deepEqual([model.head.weight.dtype, model.mix.weight.dtype], ['int8', kind === 'w4a8' ? 'uint8' : 'int8']);
      assert.ok(relativeError(model.forward(ids), expected) < limit);
    });

    it(`takes a saved state of ${kind}, and computes in float16 with its scales in float32`, () => {
      const [first, second] = [perceptron(), perceptron()].map((model) => nn.quantize(model, kind));
      const input = noise([3, 100], 1);
      second.loadStateDict(first.stateDict());
      assert.deepEqual(second.forward(input).toArray(), first.forward(input).toArray());
      const half = second.to('float16').forward(input.to('float16'));
      assert.deepEqual([half.dtype, second.stateDict()['0.scales'].dtype], ['float16', 'float32']);
      assert.ok(relativeError(half, first.forward(input)) < 0.02);
    });
  }

  it('gives a row the same bits in any batch', () => {
    for (const kind of ['w8a8', 'w4a8'] as const) {
      const [model, row] = [nn.quantize(perceptron(), kind), noise([1, 100], 1)];
      const alone = model.forward(row).toArray();
      for (const rows of [1, 6, 40, 300])
        assert.deepEqual(
          model
            .forward(cat([noise([rows, 100], 2).mul(1e3), row]))
            .narrow(0, rows, 1)
            .toArray(),
          alone,
        );
    }
  });

  it('converts the convolutions that gain by it', () => {
    const layers = [
      new nn.Conv2d(3, 40, 3, { padding: 1 }),
      new nn.Conv2d(40, 40, 3, { groups: 40 }),
      new nn.Conv2d(40, 32, [3, 2], { padding: 'same', paddingMode: 'reflect' }),
      new nn.Conv2d(32, 5, 3, { stride: 2, padding: 1, bias: false }),
    ];
    const [model, image] = [new nn.Sequential(...layers), noise([2, 3, 11, 9], 1)];
    const expected = model.forward(image);
    nn.quantize(model, 'w8a8');
    assert.deepEqual(
      layers.map(({ weight }) => weight.dtype),
      ['float32', 'float32', 'int8', 'int8'],
    );
    assert.ok(relativeError(model.forward(image), expected) < 0.02);
    assertClose(model.forward(image.select(0, 1)), model.forward(image).select(0, 1));
  });

  it('leaves the first layers of a deep network in floats', () => {
    const layers = [new nn.Conv1d(64, 256, 1), new nn.Conv1d(256, 8, 3)];
    const [model, input] = [new nn.Sequential(...layers), noise([2, 64, 9], 1)];
    const expected = model.forward(input);
    nn.quantize(model, 'w8a8');
    assert.deepEqual(
      layers.map(({ weight }) => weight.dtype),
      ['float32', 'int8'],
    );
    assert.ok(relativeError(model.forward(input), expected) < 0.02);
  });

  it('converts embedding bags to 8 bits', () => {
    const [bag, ids] = [new nn.EmbeddingBag(30, 20), tensor([[1, 29, 4]], { dtype: 'int64' })];
    const expected = bag.forward(ids);
    assert.equal(nn.quantize(bag, 'w4a8').weight.dtype, 'int8');
    assert.ok(relativeError(bag.forward(ids), expected) < 0.02);
  });

  it('gives the bags of a 16-bit module in its dtype', () => {
    const model = new nn.Sequential(new nn.EmbeddingBag(30, 20), new nn.Linear(20, 4));
    const ids = tensor([[1, 29, 4]], { dtype: 'int64' });
    assert.equal(nn.quantize(model, 'w8a8').to('float16').forward(ids).dtype, 'float16');
  });

  it('leaves a subclass that computes with its weight in floats', () => {
    class Doubled extends nn.Linear {
      override forward = (input: Tensor): Tensor => input.linear(this.weight.mul(2.5));
    }
    class Scaled extends nn.Embedding {
      override forward(ids: Tensor): Tensor {
        return this.weight.indexSelect(0, ids).mul(2.5);
      }
    }
    class Renamed extends nn.Linear {}
    for (const kind of kinds) {
      const [table, doubled, head] = [new Scaled(50, 64), new Doubled(64, 64), new Renamed(64, 50)];
      head.weight = table.weight;
      const [model, ids] = [new nn.Sequential(table, doubled, head), tensor([3, 49], { dtype: 'int64' })];
      const expected = model.forward(ids);
      assert.ok(relativeError(nn.quantize(model, kind).forward(ids), expected) < 0.02);
      assert.equal(head.weight.dtype, 'int8');
    }
  });

  it('needs no more kernels than floats do', () => {
    const [query, key, output] = [48, 32, 64].map((width) => nn.quantize(new nn.Linear(64, width), 'w4a8'));
    agreesWithEager((x) => cat([query.forward(x), key.forward(x)], 2), [noise([2, 9, 64], 1)], { kernels: 1 });
    const convolution = nn.quantize(new nn.Conv2d(32, 64, 3, { padding: 1 }), 'w8a8');
    const block = (image: Tensor): Tensor =>
      output.forward(convolution.forward(image).relu().permute([0, 2, 3, 1])).gelu();
    agreesWithEager(block, [noise([1, 32, 6, 5], 1)], { kernels: 2 });
  });

  it('is seen by a pure call, and serves any number of rows with one graph', () => {
    const model = perceptron();
    const run = compileNow((x: Tensor) => model.forward(x), { pure: true, dynamic: true });
    for (let call = 0; call < 3; call++) run(noise([5, 100], 1));
    nn.quantize(model, 'w8a8');
    for (const rows of [5, 2, 77]) assertClose(run(noise([rows, 100], 1)), model.forward(noise([rows, 100], 1)));
    assert.equal(run.stats().compiles, 2);
  });

  it('names what it refuses, and then changes nothing', () => {
    const model = perceptron();
    assert.throws(() => nn.quantize(model, 'int4' as 'int8'), /quantize: kind must be .*w4a8/);
    assert.throws(() => nn.quantize({} as nn.Module, 'w8a8'), /TypeError: quantize: expected a module/);
    assert.throws(
      compile(() => nn.quantize(model, 'w8a8')),
      /quantize: cannot change a module inside a compiled function/,
    );
    (model[2] as nn.Linear).to('float64');
    assert.throws(
      () => nn.quantize(model, 'w8a8'),
      /quantize: 2.weight must be float32 or a 16-bit float, not float64/,
    );
    assert.equal(model.stateDict()['0.weight'].dtype, 'float32');
    const tied = new TiedModel();
    Object.freeze(tied.table);
    assert.throws(() => nn.quantize(tied, 'w8a8'), /quantize: table.weight is read-only/);
    assert.equal(tied.mix.weight.dtype, 'float32');
    assert.throws(
      () => nn.quantize(new nn.Conv1d(20, 7, 3), 'w8a8').forward(zeros([1, 21, 4])),
      /RangeError: conv1d: the weight takes 20 channels, and the input has 21/,
    );
    const layer = nn.quantize(new nn.Linear(40, 3), 'w8a8');
    assert.throws(() => nn.quantize(layer, 'w4a8'), /quantize: weight is quantised already/);
    assert.throws(
      () => layer.forward(zeros([2, 41])),
      /RangeError: linear: an input of \[2, 41\] does not fit a weight for 40/,
    );
  });
});
