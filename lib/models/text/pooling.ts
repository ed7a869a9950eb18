import type { Tensor } from '../../tensor/index.js';

/** `hidden` is [batch, length, features], and `isToken` is a bool [batch, length, 1]. */
type Pooling = (hidden: Tensor, isToken: Tensor) => Tensor;

function sumOfTokens(hidden: Tensor, isToken: Tensor): Tensor {
  return hidden.mul(isToken).sum(1);
}

function countOfTokens(isToken: Tensor): Tensor {
  return isToken.float().sum(1).clamp({ min: 1e-9 });
}

/** Under the names that sentence-transformers gives them. */
export const poolings = {
  cls: (hidden) => hidden.select(1, 0),
  max: (hidden, isToken) => hidden.maskedFill(isToken.logicalNot(), -Infinity).amax(1),
  mean: (hidden, isToken) => sumOfTokens(hidden, isToken).div(countOfTokens(isToken)),
  mean_sqrt_len_tokens: (hidden, isToken) => sumOfTokens(hidden, isToken).div(countOfTokens(isToken).sqrt()),
} satisfies Record<string, Pooling>;

export type PoolingMode = keyof typeof poolings;
