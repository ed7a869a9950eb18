/** Causal attention with ALiBi and a sliding window. attention_model.py has the same for the peers. */
import { arange, flexAttention, type Tensor } from 'tracefuse';

const heads = 12;
const window = 256;

export function alibiWindow(): (query: Tensor, key: Tensor, value: Tensor) => Tensor {
  const slopes = arange(1, heads + 1)
    .mul(-8 / heads)
    .exp2();
  return (query, key, value) =>
    flexAttention(query, key, value, {
      scoreMod: (score, _, head, queryIndex, keyIndex) => score.add(slopes.index([head]).mul(keyIndex.sub(queryIndex))),
      maskMod: (_, __, queryIndex, keyIndex) => queryIndex.ge(keyIndex).logicalAnd(queryIndex.sub(keyIndex).lt(window)),
    });
}
