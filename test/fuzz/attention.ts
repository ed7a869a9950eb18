// flexAttention with random score and mask functions, in each layout, and what it means in plain ops.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { Choices } from '../compiler/choices.js';
import { positionCode } from '../compiler/positions.js';
import type { CallSpec } from './program.js';

interface Options extends Pick<tf.FlexAttentionOptions, 'maskMod' | 'isCausal'> {
  scoreMod: tf.ScoreMod;
  window: [number, number] | undefined;
  layout: 'dense' | 'ragged' | 'paged';
}

/** The query is [batch, heads, queries, features]. All its heads share one matrix of keys, and one of values. */
export type Attention = (query: Tensor, key: Tensor, value: Tensor, options: Options) => Tensor;

/** It stores the scores, and calls the functions on all positions at once. */
export const plainAttention: Attention = (query, key, value, { scoreMod, maskMod, isCausal, window }) => {
  const scores = query.linear(key);
  const [batch, head, row, k] = scores.shape.map((size, dim) =>
    tf.arange(size, { dtype: 'int32' }).reshape([1, 1, 1, 1].with(dim, size)),
  );
  const q = isCausal === 'lowerRight' ? row.add(key.size(0) - query.size(2)) : row;
  let visible = maskMod?.(batch, head, q, k) ?? tf.tensor(true);
  if (isCausal) visible = visible.logicalAnd(k.le(q));
  if (window) visible = visible.logicalAnd(k.ge(q.sub(window[0]))).logicalAnd(k.le(q.add(window[1])));
  const weights = tf.where(visible, scoreMod(scores, batch, head, q, k), -Infinity).softmax(-1);
  return weights.nanToNum().matmul(value);
};

export const tiledAttention: Attention = (query, key, value, { layout, ...rest }) => {
  const options = { ...rest, scale: 1, enableGqa: true };
  const [[batch, heads, queries, features], keys] = [query.shape, key.size(0)];
  const shared = (x: Tensor) => x.expand([batch, 1, keys, features]);
  if (layout === 'dense') return tf.flexAttention(query, shared(key), shared(value), options);

  const tokens = (x: Tensor) => x.transpose(1, 2).flatten(0, 1);
  const ends = (length: number) => tf.arange(batch).add(1).mul(length);
  const blocks = (x: Tensor) => x.flip([0]).reshape([keys, 1, 1, features]);
  const result =
    layout === 'ragged'
      ? tf.flexAttention(tokens(query), tokens(shared(key)), tokens(shared(value)), {
          ...options,
          queryEnds: ends(queries),
          keyEnds: ends(keys),
        })
      : tf.flexAttention(tokens(query), blocks(key), blocks(value), {
          ...options,
          queryEnds: ends(queries),
          keyLengths: tf.full([batch], keys, { dtype: 'int32' }),
          blockTable: tf.arange(keys).flip([0]).expand([batch, keys]),
        });
  return result.reshape([batch, queries, heads, features]).transpose(1, 2);
};

/** More than there are keys. */
const rankStep = 2048;

/**
 * The rows of `x` attend to those of `y`, and the result has the shape of `x`. If it is `exact`, one key outweighs all
 * the others by far, so the result holds whole numbers as they do.
 */
export function attend(
  attention: Attention,
  [x, y, table]: Tensor[],
  { scalar, position }: Pick<CallSpec, 'scalar' | 'position'>,
  { below, exact }: { below: Choices['below']; exact: boolean },
) {
  const matrices = x.reshape([1, 1, ...x.shape].slice(-3));
  const query = matrices.unsqueeze(below(2) === 0 && matrices.size(0) > 0 ? 0 : 1);
  const value = y.ndim === 3 ? y.sum(0) : y.reshape([1, ...y.shape].slice(-2));
  const layout = (['dense', 'dense', 'ragged', 'paged'] as const)[below(4)];
  const isCausal = ([false, 'lowerRight', layout !== 'paged'] as const)[below(3)];
  const window = below(3) === 0 ? ([position % 7, below(3)] as [number, number]) : undefined;
  const [isMasked, bias, hidden] = [below(3) > 0, positionCode(below, table, 4), positionCode(below, table, 4)];
  const scoreMod: tf.ScoreMod = (score, ...at) => {
    const biased = score.mul(scalar).add(bias(...at));
    return exact ? biased.clamp({ min: -9, max: 9 }).mul(rankStep).add(at[3]).mul(16) : biased.div(9).tanh().mul(3);
  };
  const maskMod: tf.MaskMod | undefined = isMasked ? (...at) => hidden(...at).le(position % 4) : undefined;
  const result = attention(query, value.neg(), value, { scoreMod, maskMod, isCausal, window, layout });
  // Rounding alone would keep the sign of a tiny value.
  return (exact ? result.add(0.5).floor() : result).reshape(x.shape);
}
