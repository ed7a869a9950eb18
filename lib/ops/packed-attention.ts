import { formatType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { assumeEqual } from '../ir/symbols.js';
import { opaque } from './composite.js';

/**
 * Attention within each of several sequences that lie end to end. Operands: query, key and value, all float32
 * [tokens, heads, features], and where each sequence ends, in int32. The last one ends at `tokens`.
 */
export const packedAttention = opaque('packedAttention', (inputs, _, __, op) => {
  const [query, key, value, ends] = inputs;
  const alike = [query, key, value].every(
    ({ shape, dtype }) =>
      dtype === 'float32' && shape.length === 3 && shape.every((size, dim) => assumeEqual(size, query.shape[dim])),
  );
  if (!alike || ends.dtype !== 'int32' || ends.shape.length !== 1) {
    throw new RangeError(`${op}: ${inputs.map(formatType).join(', ')} do not fit`);
  }
  return { shape: query.shape, dtype: query.dtype };
});

storable(packedAttention, { operands: 'tttt' });
