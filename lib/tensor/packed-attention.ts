import * as ops from '../ops/packed-attention.js';
import { apply } from './apply.js';
import type { Tensor } from './tensor.js';

/**
 * Attention over [tokens, heads, features], in which a token sees only its own sequence. `ends` is int32, and has the
 * position after each sequence's last token.
 * @internal
 */
export function packedAttention(query: Tensor, key: Tensor, value: Tensor, ends: Tensor): Tensor {
  return apply(ops.packedAttention, [query, key, value, ends], undefined);
}
