import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { formatShape, hintsOf } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { assumeEqual } from '../ir/symbols.js';
import { widened } from '../support/dtype.js';
import { checkFloat, composite, opaque } from './composite.js';
import { sortedPositions } from './sorting.js';

/** Operands: the boxes, their positions from the best on, the threshold. Sizes: the result's length. */
export const suppressOverlaps = opaque('nms.core', (_, __, shape) => ({ shape, dtype: 'int64' }));

function nmsType([boxes, scores]: readonly TensorType[], _: undefined, shape: Shape, op: string): TensorType {
  checkFloat(op, boxes);
  checkFloat(op, scores);
  const fits = boxes.shape.length === 2 && scores.shape.length === 1;
  if (!fits || !assumeEqual(boxes.shape[1], 4) || !assumeEqual(boxes.shape[0], scores.shape[0])) {
    const given = [boxes, scores].map((operand) => formatShape(hintsOf(operand.shape))).join(' and ');
    throw new RangeError(`${op}: takes boxes of [count, 4] and scores of [count], not ${given}`);
  }
  return { shape, dtype: 'int64' };
}

/** The positions of the boxes that are kept, and then -1. Operands: the boxes, the scores, the threshold. Sizes: how many. */
export const nms = composite('nms', nmsType, ([boxes, scores, threshold], { sizes }) => {
  const order = makeNode(sortedPositions, [scores], { descending: true }, scores.shape);
  return makeNode(suppressOverlaps, [build.cast(boxes, widened(boxes.dtype)), order, threshold], undefined, sizes);
});

storable(nms, { operands: 'ttn', sizes: [is.size] });
