// Random code for flexAttention's functions.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { Choices } from './choices.js';

type Position = (...position: Tensor[]) => Tensor;

/** A whole-number expression in `count` positions, which may look itself up in the vector `table`. It broadcasts. */
export function positionCode(below: Choices['below'], table: Tensor, count: number, depth = 2): Position {
  const choice = below(depth === 0 ? count : count + 7);
  if (choice < count) return (...position) => position[choice];
  const [left, right] = [0, 1].map(() => positionCode(below, table, count, depth - 1));
  const size = 2 + below(5);
  const combine: (a: Tensor, b: Tensor) => Tensor = [
    (a: Tensor, b: Tensor) => a.sub(b),
    (a: Tensor, b: Tensor) => a.add(b).abs(),
    (a: Tensor, b: Tensor) => a.remainder(size).maximum(b),
    (a: Tensor, b: Tensor) => a.div(size, { roundingMode: 'floor' }).sub(b),
    (a: Tensor, b: Tensor) => tf.where(a.lt(b), a, b.neg()),
    (a: Tensor, b: Tensor) => table.index([a.add(b).remainder(table.size(0)).bitwiseNot()]).to('int32'),
    (a: Tensor, b: Tensor) => {
      const at = a.sub(b).remainder(table.size(0));
      return table.indexSelect(0, at.flatten()).reshape(at.shape).to('int32');
    },
  ][choice - count];
  return (...position) => combine(left(...position), right(...position));
}
