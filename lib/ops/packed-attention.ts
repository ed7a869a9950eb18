// An op of export files alone. Functions record `flexAttention` with `queryEnds`.
import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { formatType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { minus } from '../ir/size.js';
import { assumeEqual, assumeLess, hintOf } from '../ir/symbols.js';
import { composite } from './composite.js';
import { headsFirst, maxAttentionFeatures, tile, tokensFirst, unbounded } from './tiled-attention.js';

/** Whatever the last end holds, its sequence runs to the last token, and no other passes that. */
function completed(ends: Node, tokens: Node): Node {
  const [count] = ends.shape;
  if (count === 0) return build.reshape(tokens, [1]);
  const isLast = build.eq(build.iota(count), build.count(minus(count, 1), 'int64'));
  return build.where(build.or(isLast, build.lt(tokens, ends)), tokens, build.maximum(ends, 0));
}

/**
 * Attention within each of several sequences that lie end to end. Operands: query, key and value, all float32
 * [tokens, heads, features], and where each sequence ends, in int32.
 */
export const packedAttention = composite(
  'packedAttention',
  (inputs, _, __, op) => {
    const [query, key, value, ends] = inputs;
    const alike = [query, key, value].every(
      ({ shape, dtype }) =>
        dtype === 'float32' && shape.length === 3 && shape.every((size, dim) => assumeEqual(size, query.shape[dim])),
    );
    if (
      !alike ||
      assumeLess(maxAttentionFeatures, query.shape[2]) ||
      ends.dtype !== 'int32' ||
      ends.shape.length !== 1
    ) {
      throw new RangeError(`${op}: ${inputs.map(formatType).join(', ')} do not fit`);
    }
    return { shape: query.shape, dtype: query.dtype };
  },
  (inputs, { shape: [tokens, , features] }) => {
    const [query, key, value] = inputs.slice(0, 3).map(headsFirst);
    const ends = completed(inputs[3], build.count(tokens, 'int32'));
    // The scale is a number in the graph, so a variant serves one width.
    const width = hintOf(features);
    assumeEqual(features, width);
    const scale = build.scalar(1 / Math.sqrt(width), 'float64');
    const window = [unbounded, unbounded];
    return tokensFirst(tile({ query, key, value, scale, queryEnds: ends, keyEnds: ends, causal: 'none', window }));
  },
);

storable(packedAttention, { operands: 'tttt' });
