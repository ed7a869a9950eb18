import assert from 'node:assert/strict';
import { ones, tensor, zeros } from '../../lib/index.js';
import { loadEmbedder } from '../../lib/models/index.js';
import { safetensorsBytes } from '../io/safetensors-bytes.js';
import type { StoredTensor } from '../io/safetensors-bytes.js';
import { editedModel, tinyWeights } from './edited-model.js';
import { assertRowsClose, floats, tinyBert, tinyResults } from './fixtures.js';

const int64 = { dtype: 'int64' } as const;

async function hiddenState(folder: string, withTypes = true): Promise<Float32Array> {
  const { ids, mask, typeIds } = tinyResults.batch;
  const { encoder } = (await loadEmbedder(folder)).module;
  const types = withTypes ? tensor(typeIds, int64) : undefined;
  return encoder.forward(tensor(ids, int64), tensor(mask, int64), types).data('float32');
}

describe('BERT', () => {
  for (const [activation, expected] of Object.entries(tinyResults.hidden)) {
    it(`gives the hidden state of transformers with ${activation}`, async () => {
      assertRowsClose(
        [await hiddenState(editedModel({ 'config.json': { hidden_act: activation } }))],
        floats(expected),
      );
    });
  }

  it('takes the first token type where none is given', async () => {
    assertRowsClose([await hiddenState(tinyBert, false)], floats(tinyResults.hiddenWithoutTypes));
  });

  it('has the keys of transformers', async () => {
    const expected = (await tinyWeights()).map(([key]) => key).filter((key) => !key.startsWith('pooler.'));
    assert.deepEqual(Object.keys((await loadEmbedder(tinyBert)).module.encoder.stateDict()).sort(), expected.sort());
  });

  it('loads an older checkpoint, in shards: a prefix, gamma and beta, a head and position ids', async () => {
    const older = (await tinyWeights()).map(([key, value]): [string, StoredTensor] => [
      `bert.${key.replace('LayerNorm.weight', 'LayerNorm.gamma').replace('LayerNorm.bias', 'LayerNorm.beta')}`,
      value,
    ]);
    const counter = { dtype: 'I64', shape: [1], data: BigInt64Array.of(0n) };
    older.push(['bert.embeddings.position_ids', counter], ['cls.predictions.bias', counter]);
    const weightMap = Object.fromEntries(
      older.map(([key], index) => [key, index < 9 ? 'a.safetensors' : 'b.safetensors']),
    );
    const folder = editedModel({
      'model.safetensors': null,
      'model.safetensors.index.json': JSON.stringify({ weight_map: weightMap }),
      'a.safetensors': safetensorsBytes(older.slice(0, 9)),
      'b.safetensors': safetensorsBytes(older.slice(9)),
    });
    assertRowsClose([await hiddenState(folder)], floats(tinyResults.hidden.gelu));
  });

  it('computes a bfloat16 checkpoint in float32', async () => {
    const weights = await tinyWeights();
    const savedAs = (dtype: string, convert: (bits: Uint32Array) => ArrayBufferView): string =>
      editedModel({
        'model.safetensors': safetensorsBytes(
          weights.map(([key, { shape, data }]) => [key, { dtype, shape, data: convert(new Uint32Array(data.buffer)) }]),
        ),
      });
    const narrow = savedAs('BF16', (bits) => Uint16Array.from(bits, (word) => word >>> 16));
    const wide = savedAs('F32', (bits) => bits.map((word) => word & 0xffff0000));
    assertRowsClose([await hiddenState(narrow)], await hiddenState(wide));
    assertRowsClose([await hiddenState(narrow, false)], await hiddenState(wide, false));
  });

  it('refuses inputs of the wrong shape, too many tokens and unknown ids', async () => {
    const { module } = await loadEmbedder(tinyBert);
    const [ids, long] = [zeros([2, 3], int64), zeros([1, 65], int64)];
    assert.throws(() => module.forward(zeros([3], int64), ones([3])), /ids must be \[batch, length\], not \[3\]/);
    assert.throws(() => module.forward(ids, ones([1, 3])), /mask must be \[2, 3\] like the ids, not \[1, 3\]/);
    assert.throws(() => module.forward(ids, ids, long), /token types must be \[2, 3\]/);
    assert.throws(() => module.forward(long, long), /from 1 to 64 tokens, not 65/);
    assert.throws(() => module.forward(tensor([[9999n]]), ones([1, 1])), /index 9999 is out of range/);
  });
});
