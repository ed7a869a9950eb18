// The ways in which a batch's tokens can be laid out for attention. No other file of the models calls an attention op.
import type { KVCache } from '../../nn/index.js';
import { checkArity } from '../../tensor/arguments.js';
import { arange, flexAttention, scaledDotProductAttention, where } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { toPacked, toPadded } from '../text/packed-tokens.js';
import type { PackedTokens } from '../text/packed-tokens.js';

/** How a layer's queries weigh its keys. */
export interface Scoring {
  /** Multiplies the scores. The default is one over the square root of a head's size. */
  readonly scale?: number;
  /** A query sees no key that comes after it. */
  readonly causal?: boolean;
  /** A query sees only the keys that are fewer than so many positions away. */
  readonly window?: number;
  /** What to add to the scaled scores. It is pointwise code over integer tensors that broadcast. */
  readonly scoreBias?: (head: Tensor, queryPosition: Tensor, keyPosition: Tensor) => Tensor;
}

/** Attention over [..., tokens, heads, features]. The keys and values may have fewer heads, which groups of queries share. */
export type Attend = (query: Tensor, key: Tensor, value: Tensor, scoring: Scoring) => Tensor;

const swap = (operand: Tensor): Tensor => operand.transpose(1, 2);

function maskFor(
  query: Tensor,
  key: Tensor,
  { causal, window, scoreBias }: Scoring,
  isKey?: Tensor,
): Tensor | undefined {
  if (window === undefined && scoreBias === undefined) return isKey;
  const options = { dtype: 'int32', device: query.device } as const;
  const keyAt = arange(key.size(2), options);
  const queryAt = keyAt.slice(0, -query.size(2)).unsqueeze(1);
  let isSeen = isKey;
  if (window !== undefined) {
    const distance = queryAt.sub(keyAt);
    const isNear = (causal ? distance : distance.abs()).lt(window);
    // A padding token may be near nothing but padding, and must still see some key.
    isSeen = isKey === undefined ? isNear : isNear.logicalAnd(isKey).logicalOr(distance.eq(0));
  }
  if (scoreBias === undefined) return isSeen;
  const bias = scoreBias(arange(query.size(1), options).unsqueeze(1).unsqueeze(1), queryAt, keyAt);
  return isSeen === undefined ? bias : where(isSeen, bias, -Infinity);
}

/** From [batch, heads, tokens, features], where the last query has the position of the last key. */
function attendHeads(query: Tensor, key: Tensor, value: Tensor, scoring: Scoring, isKey?: Tensor): Tensor {
  return scaledDotProductAttention(query, key, value, {
    attnMask: maskFor(query, key, scoring, isKey),
    isCausal: scoring.causal === true && 'lowerRight',
    scale: scoring.scale,
    enableGqa: true,
  });
}

/** For [batch, tokens, heads, features]. `mask` is [batch, keys], with 0 for padding, which comes last. */
export function attendPadded(mask?: Tensor): Attend {
  checkArity('attendPadded', arguments, 1);
  const isKey = mask?.ne(0).unsqueeze(1).unsqueeze(1);
  return (query, key, value, scoring) => swap(attendHeads(swap(query), swap(key), swap(value), scoring, isKey));
}

/** @internal For [tokens, heads, features], where a token sees only its own text. */
export function attendPacked(tokens: PackedTokens): Attend {
  return (query, key, value, scoring) => {
    const { scale, causal = false, window, scoreBias } = scoring;
    const isPlain = !causal && (scale ?? window ?? scoreBias) === undefined && query.size(1) === key.size(1);
    if (isPlain) return flexAttention(query, key, value, { queryEnds: tokens.ends });
    const [queries, keys, values] = [query, key, value].map((operand) => toPadded(tokens, operand));
    return toPacked(tokens, attendPadded(tokens.isToken)(queries, keys, values, scoring));
  };
}

/** @internal For [batch, tokens, heads, features]. The tokens follow what the cache holds for a layer, and join it. */
export function attendCached(cache: KVCache, layer: number): Attend {
  return (query, key, value, scoring) => {
    const [keys, values] = cache.update(layer, swap(key), swap(value));
    return swap(attendHeads(swap(query), keys, values, scoring));
  };
}
