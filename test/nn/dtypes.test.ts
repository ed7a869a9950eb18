import assert from 'node:assert/strict';
import { nn, tensor } from '../../lib/index.js';
import type { DType, Tensor } from '../../lib/index.js';
import { assertClose, random } from '../support/compare.js';

const ids = tensor([[0n, 2n]]);
const dtypesOf = (module: nn.Module) => Object.values(module.stateDict()).map(({ dtype }) => dtype);

function checkpointOf(module: nn.Module, dtype: DType): Record<string, Tensor> {
  const entries = Object.entries(module.stateDict());
  return Object.fromEntries(entries.map(([key, value]) => [key, value.dtype === 'int64' ? value : value.to(dtype)]));
}

describe("a module's dtype", () => {
  const layers = () => [
    new nn.Linear(4, 3),
    new nn.Conv2d(2, 3, 3),
    new nn.Conv2d(2, 3, 3, { padding: 1, paddingMode: 'reflect' }),
    new nn.BatchNorm2d(2),
    new nn.LayerNorm(4),
    new nn.RMSNorm(4),
    new nn.Sequential(new nn.Linear(4, 4), new nn.Dropout(), new nn.LayerNorm(4)),
  ];

  for (const dtype of ['bfloat16', 'float16'] as const) {
    it(`takes a ${dtype} input, after such a checkpoint or to()`, () => {
      const input = random(1, 2, 4, 4).to(dtype);
      for (const layer of layers()) {
        const expected = layer.forward(input.float()).to(dtype);
        layer.loadStateDict(checkpointOf(layer, dtype));
        assertClose(layer.forward(input), expected, 0.03);
        assert.equal(layer.forward(input.float()).dtype, 'float32');
        assertClose(layer.to(dtype).forward(input), expected, 0.03);
      }
    });

    it(`gives ${dtype} rows of a table after to(), and float32 after a checkpoint`, () => {
      const [table, bag] = [new nn.Embedding(3, 4), new nn.EmbeddingBag(3, 4, { mode: 'sum' })];
      const dtypes = () => [table.forward(ids).dtype, bag.forward(ids, undefined, random(1, 2).to(dtype)).dtype];
      for (const layer of [table, bag]) layer.loadStateDict(checkpointOf(layer, dtype));
      assert.deepEqual(dtypes(), ['float32', 'float32']);
      assert.deepEqual([table.weight.dtype, bag.weight.dtype], [dtype, dtype]);
      new nn.ModuleList([table, bag]).to(dtype);
      assert.deepEqual(dtypes(), [dtype, dtype]);
    });
  }

  it('holds for later checkpoints, until to() changes it', () => {
    const layer = new nn.Linear(4, 3);
    for (const dtype of ['bfloat16', 'float64'] as const) {
      layer.to(dtype).loadStateDict(checkpointOf(layer, 'float32'));
      assert.deepEqual(dtypesOf(layer), [dtype, dtype]);
    }
    layer.to('float32').loadStateDict(checkpointOf(layer, 'float16'));
    assert.deepEqual(dtypesOf(layer), ['float16', 'float32']);
  });

  it('leaves integers alone and ties in place, and must be a float', () => {
    const [table, head, norm] = [new nn.Embedding(3, 4), new nn.Linear(4, 3), new nn.BatchNorm2d(2)];
    head.weight = table.weight;
    const all = new nn.ModuleList<nn.Module>([table, head, norm]).to('float16');
    assert.equal(head.weight, table.weight);
    assert.deepEqual([head.weight.dtype, norm.num_batches_tracked.dtype], ['float16', 'int64']);
    assert.throws(() => all.to('int8'), /TypeError: to: a module takes a floating-point dtype/);
  });
});
