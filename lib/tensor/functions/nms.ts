import * as ops from '../../ops/nms.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkInteger, checkNumber, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';

/**
 * Non-maximum suppression, as in torchvision. `boxes` are `[count, 4]`, each `x1, y1, x2, y2`. From the highest score
 * down, a box is kept unless its intersection over union with a kept one is above `iouThreshold`. The result has the
 * positions of the kept boxes in that order, so its length depends on the data. With `limit`, the result has exactly
 * that length, with -1 after the last kept box, and breaks no graph.
 */
export function nms(boxes: Tensor, scores: Tensor, iouThreshold: number, options?: { limit?: number }): Tensor {
  checkArity('nms', arguments, 4);
  const op = 'nms';
  const { limit } = checkOptions(op, options, ['limit']);
  if (Number.isNaN(checkNumber(op, 'iouThreshold', iouThreshold))) throw new RangeError(`${op}: iouThreshold is NaN`);
  if (limit !== undefined && checkInteger(op, 'limit', limit) < 0)
    throw new RangeError(`${op}: the limit ${limit} is negative`);
  const length = limit ?? shapeOf(op, scores).at(0) ?? 0;
  const kept = apply(ops.nms, [checkTensor(op, boxes), checkTensor(op, scores), iouThreshold], undefined, [length + 0]);
  return limit === undefined ? kept.maskedSelect(kept.ge(0)) : kept;
}
