import type { Tensor } from '../../tensor/index.js';

/**
 * `hidden` is [batch, length, features], and `isToken` is a bool [batch, length, 1]. Where a prompt is left out, `isPooled`
 * is the same without the prompt's tokens.
 */
type Pooling = (hidden: Tensor, isToken: Tensor, isPooled?: Tensor) => Tensor;

function weightedSum(hidden: Tensor, weights: Tensor): Tensor {
  return hidden.mul(weights).sum(1);
}

function total(weights: Tensor): Tensor {
  return weights.float().sum(1).clamp({ min: 1e-9 });
}

/** Each pooled token's place in its text, from 1, and 0 for the others. */
function ranks(isToken: Tensor, isPooled: Tensor): Tensor {
  return isToken.float().cumsum(1).mul(isPooled);
}

/** The token that has the largest weight, or the first of those. */
export function tokenWithMost(hidden: Tensor, weights: Tensor): Tensor {
  return hidden.gather(1, weights.argmax(1, { keepdim: true }).expand([-1, -1, hidden.size(2)])).squeeze(1);
}

/** Under the names that sentence-transformers gives them. */
export const poolings = {
  cls: (hidden, _, isPooled?) => (isPooled ? tokenWithMost(hidden, isPooled.float()) : hidden.select(1, 0)),
  max: (hidden, isToken, isPooled = isToken) => hidden.maskedFill(isPooled.logicalNot(), -Infinity).amax(1),
  mean: (hidden, isToken, isPooled = isToken) => weightedSum(hidden, isPooled).div(total(isPooled)),
  mean_sqrt_len_tokens: (hidden, isToken, isPooled = isToken) =>
    weightedSum(hidden, isPooled).div(total(isPooled).sqrt()),
  weightedmean(hidden, isToken, isPooled = isToken) {
    const weights = ranks(isToken, isPooled);
    return weightedSum(hidden, weights).div(total(weights));
  },
  lasttoken: (hidden, isToken, isPooled = isToken) =>
    tokenWithMost(hidden, ranks(isToken, isPooled)).mul(isPooled.float().amax(1)),
} satisfies Record<string, Pooling>;

export type PoolingMode = keyof typeof poolings;
