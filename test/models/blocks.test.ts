// The settings of a block that no built-in model uses, against their formulas.
import assert from 'node:assert/strict';
import { arange, cat, compile, linear, nn, randn, silu, tensor, where } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { attendPadded, Block, place, TransformerEncoder } from '../../lib/models/blocks/index.js';
import type { BlockConfig, Scoring } from '../../lib/models/blocks/index.js';
import { Rotary } from '../../lib/models/blocks/rotary.js';
import { pack } from '../../lib/models/text/packed-tokens.js';
import { assertClose } from '../support/compare.js';

const sizes = { hiddenSize: 6, heads: 4, keyHeads: 2, headSize: 6, intermediateSize: 5, activation: silu };
const config: BlockConfig = { ...sizes, norm: { kind: 'rmsPlusOne', eps: 1e-3 }, scale: 0.3 };
const scoreBias: Scoring['scoreBias'] = (head, query, key) => key.sub(query).mul(head).mul(0.2);

function randomise(module: nn.Module): Record<string, Tensor> {
  const entries = Object.entries(module.stateDict()).map(([key, { shape }]) => [key, randn(shape).mul(0.5)]);
  module.loadStateDict(Object.fromEntries(entries));
  return module.stateDict();
}

describe('a block', () => {
  it('has the norms, gains, joined layers, windows, biases and cross-attention that it is given', () => {
    const block = new Block(
      { ...config, window: 2, scoreBias, attentionBias: ['query'] },
      {
        attention: { queryKeyValue: 'a.qkv', output: 'a.o', queryNorm: 'a.qn', keyNorm: 'a.kn', normAfter: 'n1' },
        crossAttention: { query: 'c.q', key: 'c.k', value: 'c.v', output: 'c.o', normOfSum: 'n2' },
        feedForward: { gateUp: 'f.up', down: 'f.down', normBefore: 'n3', gain: 'f.gain' },
      },
    );
    const state = randomise(block);
    assert.deepEqual(
      Object.keys(state).filter((key) => key.endsWith('.bias')),
      ['a.qkv.bias', 'c.q.bias', 'f.up.bias', 'f.down.bias'],
    );
    const dense = (key: string, x: Tensor) => linear(x, state[`${key}.weight`], state[`${key}.bias`]);
    const norm = (key: string, x: Tensor) =>
      x.mul(x.mul(x).mean(-1, { keepdim: true }).add(1e-3).rsqrt()).mul(state[`${key}.weight`].add(1));
    const heads = (x: Tensor) => x.unflatten(-1, [-1, 6]).transpose(0, 1);
    const attend = (q: Tensor, k: Tensor, v: Tensor, change = (scores: Tensor) => scores) => {
      const [keys, values] = [k, v].map((shared) => shared.indexSelect(0, tensor([0, 0, 1, 1], { dtype: 'int64' })));
      const scores = change(q.matmul(keys.transpose(1, 2)).mul(0.3));
      return scores.softmax(-1).matmul(values).transpose(0, 1).flatten(1);
    };

    const [x, codes, encoded] = [randn([5, 6]), randn([5, 6]), randn([3, 6])];
    const [q, k] = heads(dense('a.qkv', x.add(codes))).split([4, 2, 2]);
    const distance = arange(5).sub(arange(5).unsqueeze(1));
    const local = (scores: Tensor) =>
      where(distance.abs().lt(2), scores.add(distance.mul(arange(4).reshape([4, 1, 1])).mul(0.2)), -Infinity);
    const own = attend(norm('a.qn', q), norm('a.kn', k), heads(dense('a.qkv', x)).slice(0, 6), local);
    const first = x.add(norm('n1', dense('a.o', own)));
    const [keys, values] = ['c.k', 'c.v'].map((key) => heads(dense(key, encoded)));
    const second = norm('n2', first.add(dense('c.o', attend(heads(dense('c.q', first.add(codes))), keys, values))));
    const [gate, up] = dense('f.up', norm('n3', second)).chunk(2, -1);
    const expected = second.add(dense('f.down', gate.silu().mul(up)).mul(state['f.gain']));

    assert.ok(block.crossAttention);
    const memory = { ...block.crossAttention.remember(encoded.unsqueeze(0)), attend: attendPadded() };
    const found = block.forward(x.unsqueeze(0), { attend: attendPadded(), positionCodes: codes, memory });
    assertClose(found.squeeze(0), expected, 1e-4);
  });

  it('turns only the features that have a frequency', () => {
    const x = randn([3, 1, 4]);
    const [first, second, rest] = x.split([1, 1, 2], -1);
    const angles = tensor([2, 3, 4]).mul(0.7).reshape([3, 1, 1]);
    const [cos, sin] = [angles.cos().mul(1.5), angles.sin().mul(1.5)];
    const expected = cat([first.mul(cos).sub(second.mul(sin)), second.mul(cos).add(first.mul(sin)), rest], -1);
    assertClose(new Rotary({ frequencies: [0.7], gain: 1.5 }, 9).at({ start: 2, length: 3 })(x), expected, 1e-5);
  });

  it('gives packed texts what it gives each alone, in one graph, whatever its layers attend to', async () => {
    const layers: Scoring[] = [{ window: 2 }, { causal: true, window: 3 }, { scoreBias }];
    const encoder = new TransformerEncoder(
      {
        ...config,
        vocabularySize: 9,
        positions: 20,
        layers: 3,
        rotary: { frequencies: [1, 0.3, 0.1] },
        perLayer: (layer) => layers[layer],
      },
      {
        tokens: 'tokens',
        blocks: 'layers',
        block: {
          attention: { normBefore: 'n', query: 'q', key: 'k', value: 'v', output: 'o' },
          feedForward: { own: 'mlp', create: () => new nn.Linear(6, 6) },
        },
        finalNorm: 'norm',
      },
    );
    randomise(encoder);
    const forward = compile(encoder.forwardPacked.bind(encoder), { dynamic: true, pure: true, background: false });
    for (const lengths of [[2, 2, 2], [1, 7, 4, 2], [1], [4]]) {
      const texts = lengths.map((length) => Array.from({ length }, (_, at) => (at * 5 + length) % 9));
      const alone = texts.map((ids) => tensor([ids], { dtype: 'int64' })).map((ids) => encoder.forward(ids, ids.ge(0)));
      const packed = pack(
        texts.map((ids) => ({ ids, typeIds: ids })),
        'cpu',
      );
      assertClose(forward(packed), cat(alone, 1).squeeze(0), 1e-3);
    }
    assert.deepEqual([forward.stats().compiles, forward.stats().eagerRuns], [1, 0]);
  });

  it('refuses a key that is taken, or is not one', () => {
    const module = new nn.Linear(1, 1);
    for (const key of ['weight', 'weight.more', 'forward', '__proto__.x']) {
      assert.throws(() => place(module, key, new nn.Module()), /already has something at/);
    }
    assert.throws(() => place(module, undefined as never, new nn.Module()), /expected a key/);
  });
});
