// scripts/make-attention-fixtures.py has the same functions.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { flexAttention, loadSafetensors, where } from '../../lib/index.js';
import type { FlexAttentionOptions, Tensor } from '../../lib/index.js';
import { assertAllClose, compileNow } from '../support/compare.js';

describe("flexAttention beside PyTorch's", () => {
  let stored: Record<string, Tensor>;
  before(async () => {
    stored = await loadSafetensors(fileURLToPath(new URL('../fixtures/flex-attention.safetensors', import.meta.url)));
  });

  const cases: Record<string, FlexAttentionOptions> = {
    alibi: {
      scoreMod: (score, _, head, query, key) => score.add(head.add(1).mul(-2).exp2().mul(key.sub(query))),
      maskMod: (_, __, query, key) => key.le(query.mul(20)),
    },
    t5: {
      scoreMod(score, _, head, query, key) {
        const distance = key.sub(query).abs();
        const far = distance
          .clamp({ min: 1 })
          .div(8)
          .log()
          .div(Math.log(100 / 8))
          .mul(8)
          .to('int64')
          .add(8);
        const bucket = where(distance.lt(8), distance, far.clamp({ max: 15 })).add(key.gt(query).mul(16));
        return score.add(stored.buckets.index([bucket, head]));
      },
    },
    deberta: {
      scoreMod: (score, batch, head, query, key) =>
        score.add(stored.positionScores.index([batch, head, query, query.sub(key).clamp({ min: -4, max: 3 })])),
    },
    softCap: { scoreMod: (score) => score.div(1.5).tanh().mul(1.5) },
    prefix: { maskMod: (batch, _, query, key) => key.lt(stored.prefixes.index([batch])).logicalOr(key.lt(query)) },
  };
  const attend = (query: Tensor) =>
    Object.values(cases).map((options) =>
      flexAttention(query, stored.key, stored.value, { ...options, enableGqa: true }),
    );
  const expected = () => Object.keys(cases).map((name) => stored[name]);

  it('gives the same results eagerly', () => assertAllClose(attend(stored.query), expected()));

  it('gives them compiled, in one kernel each', () => {
    const f = compileNow(attend, { fullgraph: true });
    assertAllClose(f(stored.query), expected());
    assert.equal(f.stats().kernelLaunches, Object.keys(cases).length);
  });
});
