import { formatShape } from '../../../ir/shape.js';
import { checkFloat } from '../../../ops/composite.js';
import { adaptiveAvgPool, globalAvgPool } from '../../../ops/pooling.js';
import { apply } from '../../apply.js';
import type { Tensor } from '../../tensor.js';
import { checkLengths } from './axes.js';

/** The adaptive average pool, over all axes after the channels. */
export function averageAreas(op: string, input: Tensor, lengths: readonly number[]): Tensor {
  const { shape } = input.type;
  checkFloat(op, input.type);
  if (lengths.every((length) => length === 1)) return apply(globalAvgPool, [input], undefined);
  if (shape.includes(0, 2)) throw new RangeError(`${op}: an input of ${formatShape(shape)} has no pixels`);
  checkLengths(op, shape, lengths, 0);
  return apply(adaptiveAvgPool, [input], undefined, lengths);
}
