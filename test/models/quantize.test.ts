import assert from 'node:assert/strict';
import { join } from 'node:path';
import { loadSafetensors, nn, saveSafetensors, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { readSafetensors } from '../../lib/io/safetensors/load.js';
import { loadEmbedder, loadGenerator } from '../../lib/models/index.js';
import { earlyQuantizer } from '../../lib/models/quantize.js';
import { loadWeightsAt } from '../../lib/models/weights.js';
import { scratchFolder } from '../io/scratch.js';
import { random } from '../support/compare.js';
import { fixturePath } from './fixtures.js';

const ids = tensor([[5, 9, 2, 7]], { dtype: 'int64' });

const contents = (module: nn.Module) =>
  Object.entries<Tensor>(module.stateDict()).map(([key, value]) => [key, value.dtype, value.toArray()]);

describe("a loader's quantize option", () => {
  for (const quantize of ['w8a8', 'w4a8', 'int8'] as const) {
    it(`gives the module that nn.quantize makes of the floats, with ${quantize}`, async () => {
      for (const name of ['tiny-llama', 'tiny-gpt2']) {
        const folder = fixturePath(`../decoders/${name}`);
        const [early, late] = [await loadGenerator(folder, { quantize }), await loadGenerator(folder)];
        nn.quantize(late.module, quantize);
        assert.deepEqual(contents(early.module), contents(late.module));
        assert.deepEqual(early.module.forward(ids).toArray(), late.module.forward(ids).toArray());
      }
      const folder = fixturePath('../encoders/tiny-bert');
      const [early, late] = [await loadEmbedder(folder, { quantize }), await loadEmbedder(folder)];
      assert.deepEqual(contents(early.module), contents(nn.quantize(late.module, quantize)));
    });
  }

  it('keeps a weight that a field shares with a layer, under whichever keys the checkpoint has it', async () => {
    class Sharing extends nn.Module {
      readonly layer = new nn.Linear(40, 3, { bias: false });
      readonly again = this.layer;
      readonly bag = new nn.EmbeddingBag(3, 40);
      table = this.layer.weight;

      constructor() {
        super();
        this.bag.weight = this.table;
      }
    }
    const [weight, path] = [random(3, 40), join(scratchFolder(), 'model.safetensors')];
    const source = { files: { cannotChange: false }, settings: { device: 'cpu', quantize: 'w8a8' } };
    const expected = new Sharing();
    expected.loadStateDict({ table: weight });
    nn.quantize(expected, 'w8a8');
    for (const keys of [['table'], ['layer.weight'], ['layer.weight', 'again.weight']]) {
      await saveSafetensors(path, Object.fromEntries(keys.map((key) => [key, weight])));
      const module = new Sharing();
      await loadWeightsAt(module, path, source as Parameters<typeof loadWeightsAt>[2], { rename: (key) => key });
      assert.deepEqual(contents(module), contents(expected));
    }
  });

  it('lets each weight go before the next is read', async () => {
    const path = fixturePath('../encoders/tiny-bert/model.safetensors');
    const seen: Tensor[] = [];
    await readSafetensors(path, 'cpu', undefined, false, async (_, weight) => {
      assert.ok(seen.every((earlier) => String(earlier).includes('<disposed>')));
      return seen.push(weight) > 0;
    });
    assert.equal(seen.length, Object.keys(await loadSafetensors(path)).length);
  });

  it('leaves a weight that does not fit for loadStateDict to refuse', async () => {
    const quantizeNow = earlyQuantizer(new nn.Linear(40, 3), 'w8a8');
    assert.equal(await quantizeNow('weight', random(3, 41)), false);
    assert.equal(await quantizeNow('bias', random(3)), false);
    assert.equal(await quantizeNow('weight', random(3, 40)), true);
  });
});
