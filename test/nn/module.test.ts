import assert from 'node:assert/strict';
import { nn, ones, relu, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

class Block extends nn.Module {
  readonly norm = new nn.LayerNorm(2);
  readonly mlp = new nn.Sequential(new nn.Linear(2, 3), relu, new nn.Dropout(), new nn.Linear(3, 2, { bias: false }));
}

class Net extends nn.Module {
  readonly scale = ones([2]);
  readonly name = 'net';
  readonly table = new nn.Embedding(5, 2);
  readonly blocks = new nn.ModuleList([new Block()]);
  readonly #offset = ones([2]);

  get offset(): Tensor {
    return this.#offset;
  }
}

function checkpoint(): Record<string, Tensor> {
  return Object.fromEntries(Object.entries(new Net().stateDict()).map(([key, { shape }]) => [key, zeros(shape)]));
}

function assertHolds(module: nn.Module, expected: Record<string, Tensor>): void {
  for (const [key, value] of Object.entries(module.stateDict())) assert.equal(value, expected[key], key);
}

describe('nn.Module', () => {
  it("lists its own tensors and modules under PyTorch's keys", () => {
    const inBlock = ['norm.weight', 'norm.bias', 'mlp.0.weight', 'mlp.0.bias', 'mlp.3.weight'];
    assert.deepEqual(Object.keys(new Net().stateDict()), [
      'scale',
      'table.weight',
      ...inBlock.map((key) => `blocks.0.${key}`),
    ]);
  });

  it("takes a checkpoint's tensors themselves", () => {
    const [net, weights] = [new Net(), checkpoint()];
    assert.deepEqual(net.loadStateDict(weights), { missingKeys: [], unexpectedKeys: [] });
    assertHolds(net, weights);
  });

  it('lists every missing, extra and misshapen key at once, and changes nothing', () => {
    const net = new Net();
    const before = net.stateDict();
    const { scale: _scale, 'blocks.0.norm.bias': _bias, ...weights } = checkpoint();
    weights.surplus = zeros([1]);
    weights['table.weight'] = zeros([4, 2]);
    weights['blocks.0.mlp.3.weight'] = zeros([2, 3], { dtype: 'int8' });
    const message = [
      'loadStateDict: the weights do not fit:',
      'missing keys: scale, blocks.0.norm.bias',
      'extra keys: surplus',
      'table.weight is float32[4, 2], where the module has float32[5, 2]',
      'blocks.0.mlp.3.weight is int8[2, 3], where the module has float32[2, 3]',
    ].join('\n  ');
    assert.throws(() => net.loadStateDict(weights), { name: 'RangeError', message });
    assertHolds(net, before);
  });

  it('changes nothing when a later field is frozen, or a conversion fails', () => {
    const net = new Net();
    const before = net.stateDict();
    const disposed = zeros([2], { dtype: 'float64' });
    disposed.dispose();
    assert.throws(() => net.loadStateDict({ ...checkpoint(), 'blocks.0.norm.bias': disposed }), /dispose/);
    Object.freeze(net.blocks[0].norm);
    assert.throws(() => net.loadStateDict(checkpoint()), /blocks\.0\.norm\.weight is read-only/);
    assertHolds(net, before);
  });

  it('returns missing and extra keys when it is not strict, but still refuses a wrong shape', () => {
    const layer = new nn.Linear(1, 1);
    const result = layer.loadStateDict({ weight: tensor([[3]]), other: zeros([]) }, { strict: false });
    assert.deepEqual(result, { missingKeys: ['bias'], unexpectedKeys: ['other'] });
    assert.equal(layer.weight.item(), 3);
    assert.throws(() => layer.loadStateDict({ weight: zeros([2]) }, { strict: false }), /weight is float32\[2\]/);
  });

  it('renames keys, and leaves out those that get no name', () => {
    const layer = new nn.RMSNorm(1);
    const weights = { gamma: tensor([2]), step: tensor(1n) };
    layer.loadStateDict(weights, { rename: (key) => (key === 'gamma' ? 'weight' : undefined) });
    assert.equal(layer.weight, weights.gamma);
    assert.throws(() => layer.loadStateDict(weights, { rename: () => 'weight' }), /gave "weight" twice/);
  });

  it('keeps only the weights of Linear and Embedding in 16 bits', () => {
    const net = new Net();
    const load = (dtype: 'bfloat16' | 'float64'): string[] => {
      net.loadStateDict(Object.fromEntries(Object.entries(checkpoint()).map(([key, value]) => [key, value.to(dtype)])));
      return Object.entries(net.stateDict()).flatMap(([key, value]) => (value.dtype === 'float32' ? [] : [key]));
    };
    assert.deepEqual(load('bfloat16'), ['table.weight', 'blocks.0.mlp.0.weight', 'blocks.0.mlp.3.weight']);
    const [{ norm, mlp }] = net.blocks;
    assert.equal(mlp.forward(norm.forward(net.table.forward(tensor([1n])))).dtype, 'float32');
    assert.deepEqual(load('float64'), []);
  });

  it('fills tied fields from whichever key the checkpoint has', () => {
    const [table, head] = [new nn.Embedding(3, 2), new nn.Linear(2, 3, { bias: false })];
    head.weight = table.weight;
    const weight = ones([3, 2]);
    new nn.Sequential(table, head).loadStateDict({ '1.weight': weight });
    assert.equal(table.weight, weight);
    assert.equal(head.weight, weight);
  });

  it('treats __proto__ as any other key', () => {
    const weights = Object.fromEntries([['__proto__', ones([1])]]);
    assert.throws(() => new nn.Module().loadStateDict(weights), /extra keys: __proto__/);
  });

  it('names a module that holds its parent', () => {
    const net = new Net();
    Object.assign(net.table, { parent: net });
    assert.throws(() => net.stateDict(), /table\.parent\.table.*hold its parent/);
  });

  it('refuses what is no checkpoint', () => {
    const net = new Net();
    assert.throws(() => net.loadStateDict(Promise.resolve({}) as never), /await it/);
    assert.throws(() => net.loadStateDict(new Map() as never, { strict: false }), /plain object of tensors/);
    assert.throws(() => net.loadStateDict({ scale: [1, 1] } as never), /"scale" is an array, not a tensor/);
    assert.throws(() => net.loadStateDict({}, false as never), /expected options/);
  });
});
