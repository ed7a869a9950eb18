import { quotientOf } from '../ir/derived.js';
import { formatType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { times } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { bytesPerElement } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { opaque } from './composite.js';

/** The same bytes as another dtype. The last dimension makes up for a change of width. */
export const bitcast = opaque<{ readonly dtype: DType }>('bitcast', ([input], { dtype }, _, op) => {
  if (dtype === 'bool') throw new TypeError(`${op}: most bytes are no bool. Compare with ne(0) instead`);
  const [from, to] = [bytesPerElement[input.dtype], bytesPerElement[dtype]];
  if (from === to) return { shape: input.shape, dtype };
  const last = input.shape.at(-1);
  if (last === undefined || (hintOf(last) * from) % to !== 0)
    throw new RangeError(`${op}: the last dimension of ${formatType(input)} does not hold a whole number of ${dtype}`);
  return { shape: input.shape.with(-1, quotientOf(times(last, from), to)), dtype };
});

storable(bitcast, { operands: 't', attrs: { dtype: is.dtype } });
