// Rounds a weight for the block product. It is no op of a graph: like packing, it is done once, and on the CPU.
import { prebuilt } from '../program/arguments.js';
import { freshPlace, placeIn } from '../program/place.js';
import type { WeightFormat } from '../program/weight-formats.js';
import { constants } from '../program/abi.js';
import { product } from '../ir/size.js';
import { bind } from './bind.js';
import { execute } from './execute.js';
import type { View } from './view.js';

/** From `[outputs, taps, channels]` to the levels, a multiplier for each block, and a scale for each output. */
export function quantizeOnHost(view: View, format: Exclude<WeightFormat, 'panels'>): View[] {
  const { shape, strides, dtype } = view;
  const [outputs, taps, channels] = shape;
  const blocks = Math.ceil(channels / constants.blockLength) * taps;
  const isHalved = format === 'int4';
  const levels = freshPlace({
    shape: [outputs, (blocks * constants.blockLength) / (isHalved ? 2 : 1)],
    dtype: isHalved ? 'uint8' : 'int8',
  });
  const multipliers = freshPlace({ shape: [outputs, blocks], dtype: 'int8' });
  const scales = freshPlace({ shape: [outputs], dtype: 'float32' });
  const weight = placeIn({ dtype, length: 0, input: 0 }, { shape, strides, offset: 0 });
  const launch = prebuilt('quantize', { weight, scales, multipliers, levels, format }, 16 * product(shape));
  return execute(bind({ launches: [launch], outputs: [levels, multipliers, scales] }, []), [view], [], { kept: true });
}
