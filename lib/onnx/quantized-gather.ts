// Looks up rows of a quantised table, and dequantises those alone.
import type { Tensor } from '../tensor/index.js';
import { fromStart, gather } from './operators/indexing.js';
import { axisOf, rankOf } from './operators/operator.js';
import { checkParameter, dequantize, isSingle, unpackBits } from './quantization.js';
import type { Granularity, Quantized } from './quantization.js';

/** With fewer `bits` than 8, the table's bytes hold several levels along its last axis, which is not the gathered one. */
export function gatherQuantized(
  { levels, scale, zeroPoint }: Quantized,
  granularity: Granularity,
  indices: Tensor,
  axis: number,
  bits = 8,
): Tensor {
  const dim = axisOf(axis, rankOf(levels));
  const shape = levels.type.shape.with(-1, (levels.size(-1) * 8) / bits);
  const { blockSize } = granularity;
  const positions = fromStart(indices.flatten(), shape[dim]);
  const blockwise = { axis: granularity.axis, blockSize };
  const pick = (parameter: Tensor): Tensor => {
    if (isSingle(parameter)) return parameter;
    const isGathered = checkParameter(parameter, shape, granularity) === dim;
    if (blockSize === 0) return isGathered ? gather(parameter, positions, 0) : parameter;
    if (!isGathered) return gather(parameter, positions, dim);
    blockwise.blockSize = 1;
    return gather(parameter, positions.div(blockSize, { roundingMode: 'trunc' }), dim);
  };
  const rows = unpackBits(gather(levels, positions, dim), bits);
  const values = dequantize({ levels: rows, scale: pick(scale), zeroPoint: zeroPoint && pick(zeroPoint) }, blockwise);
  return values.reshape(shape.toSpliced(dim, 1, ...indices.type.shape));
}
