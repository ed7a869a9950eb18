import assert from 'node:assert/strict';
import { manualSeed, nn, rand, relu, tensor } from '../../lib/index.js';

describe('nn layers', () => {
  it('run a Linear, an Embedding and a Sequential', () => {
    const net = new nn.Sequential(new nn.Embedding(3, 2), new nn.Linear(2, 1), new nn.Dropout(0.9), relu);
    net.loadStateDict({
      '0.weight': tensor([1, 2, 3, 4, -5, -6], { shape: [3, 2] }),
      '1.weight': tensor([[10, 1]]),
      '1.bias': tensor([0.5]),
    });
    assert.deepEqual(net.forward(tensor([1n, 2n, 0n])).toArray(), [[34.5], [0], [12.5]]);
  });

  it('normalise with their eps and weights', () => {
    const layerNorm = new nn.LayerNorm(2, { eps: 3 });
    assert.deepEqual(layerNorm.forward(tensor([1, 3])).toArray(), [-0.5, 0.5]);
    layerNorm.loadStateDict({ weight: tensor([2, 4]), bias: tensor([10, 20]) });
    assert.deepEqual(layerNorm.forward(tensor([1, 3])).toArray(), [9, 22]);
    assert.deepEqual(new nn.RMSNorm([2], { eps: 11 }).forward(tensor([1, 3])).toArray(), [0.25, 0.75]);
  });

  it('pool bags as their options say', () => {
    const bags = new nn.EmbeddingBag(3, 1, { mode: 'sum', paddingIdx: 0, includeLastOffset: true });
    bags.loadStateDict({ weight: tensor([[1], [10], [100]]) });
    const [indices, offsets] = [tensor([0n, 1n, 2n, 2n]), tensor([0n, 3n, 4n])];
    assert.deepEqual(bags.forward(indices, offsets).toArray(), [[110], [100]]);
    assert.deepEqual(bags.forward(indices, offsets, tensor([1, 2, 3, 4])).toArray(), [[320], [400]]);
  });

  it('convolve with each kind of padding', () => {
    const convolved = (options: nn.Conv2dOptions) => {
      const layer = new nn.Conv2d(1, 1, [1, 2], options);
      layer.loadStateDict({ weight: tensor([[[[10, 1]]]], { dtype: 'float16' }), bias: tensor([0.5]) });
      return [...layer.forward(tensor([[[1, 2, 3]]])).dataSync()];
    };
    assert.deepEqual(convolved({ padding: [0, 1], stride: 2 }), [1.5, 23.5]);
    assert.deepEqual(convolved({ padding: 'same', paddingMode: 'circular' }), [12.5, 23.5, 31.5]);
    assert.deepEqual(convolved({ padding: [0, 1], dilation: 2, paddingMode: 'reflect' }), [22.5, 13.5, 22.5]);
  });

  it("load a batch norm from PyTorch's keys", () => {
    const norm = new nn.BatchNorm2d(1, { eps: 1 });
    const [weight, bias, running_mean, running_var] = [6, 1, 5, 3].map((value) => tensor([value]));
    norm.loadStateDict({ weight, bias, running_mean, running_var, num_batches_tracked: tensor(7n) });
    assert.deepEqual(norm.forward(tensor([[[[5, 7]]]])).toArray(), [[[[1, 7]]]]);
    assert.equal(norm.stateDict().num_batches_tracked.dtype, 'int64');
  });

  it('have only the weights that their options ask for', () => {
    const keysOf = (module: nn.Module): string[] => Object.keys(module.stateDict());
    assert.deepEqual(keysOf(new nn.LayerNorm(2, { bias: false })), ['weight']);
    assert.deepEqual(keysOf(new nn.LayerNorm(2, { elementwiseAffine: false })), []);
    assert.deepEqual(keysOf(new nn.RMSNorm(2, { elementwiseAffine: false })), []);
  });

  it("start from PyTorch's distributions", () => {
    manualSeed(1);
    const { weight } = new nn.Linear(100, 200);
    assert.ok(weight.amax().item() <= 0.1 && weight.amin().item() >= -0.1);
    assert.ok(Math.abs(weight.std().item() - 0.1 / Math.sqrt(3)) < 1e-3);
    assert.ok(Math.abs(new nn.Embedding(100, 200).weight.std().item() - 1) < 0.02);
  });

  it('draw their weights as of construction, whenever they are used', () => {
    manualSeed(2);
    const early = new nn.Linear(3, 3).weight.toArray();
    manualSeed(2);
    const [late, other] = [new nn.Linear(3, 3), new nn.Linear(3, 3)];
    rand([4]);
    assert.notDeepEqual(other.weight.toArray(), early);
    assert.deepEqual(late.weight.toArray(), early);
  });

  it('allocate no initial weights until they are used', () => {
    const before = process.memoryUsage().arrayBuffers;
    const layer = new nn.Linear(8192, 8192);
    assert.ok(process.memoryUsage().arrayBuffers - before < 1e6);
    assert.deepEqual(layer.stateDict().weight.shape, [8192, 8192]);
  });

  it('index and iterate a ModuleList', () => {
    const layers = [new nn.Linear(1, 1), new nn.Linear(1, 2)];
    const list = new nn.ModuleList(layers);
    assert.equal(list.length, 2);
    assert.equal(list[1], layers[1]);
    assert.deepEqual(
      Array.from(list, ({ weight }) => weight.size(0)),
      [1, 2],
    );
  });

  it('refuse bad arguments by name', () => {
    assert.throws(() => new nn.Linear(1.5, 2), /Linear: inFeatures must be an integer, not 1.5/);
    assert.throws(() => new nn.Linear(2, 2, false as never), /Linear: expected options/);
    assert.throws(() => new nn.Embedding(-1, 2), /Embedding: .* negative size/);
    assert.throws(() => new nn.Embedding(2 ** 20, 2 ** 20), /Embedding: .* 4 GiB/);
    assert.throws(() => new nn.LayerNorm([]), /LayerNorm: normalizedShape/);
    assert.throws(() => new nn.Conv2d(4, 6, 3, { groups: 4 }), /Conv2d: 4 and 6 channels do not form 4 groups/);
    assert.throws(() => new nn.Conv2d(4, 6, [3, 3, 3]), /Conv2d: kernelSize is \[3, 3, 3\], for 2 axes/);
    assert.throws(() => new nn.BatchNorm2d(2).forward(rand([1, 2])), /BatchNorm2d: the input must have 4 dimensions/);
    assert.throws(() => new nn.EmbeddingBag(2, 2, { paddingIdx: 2 }), /EmbeddingBag: paddingIdx 2 is out of range/);
    assert.throws(() => new nn.Dropout(2), /Dropout: p must be from 0 to 1/);
    assert.throws(() => new nn.Sequential([relu] as never), /Sequential: layer 0 is an array/);
    assert.throws(() => new nn.ModuleList([relu] as never), /ModuleList: item 0 is a function/);
    assert.throws(() => new nn.ModuleList(undefined as never), /ModuleList: expected an array/);
  });
});
