import type { TensorType } from '../ir/shape.js';
import { checkFits } from './apply.js';
import { withRecorder } from './recorder.js';
import { Tensor } from './tensor.js';

/**
 * A tensor that is computed, eagerly, when it is first used. A module's initial weights so cost nothing when a
 * checkpoint replaces them.
 * @internal
 */
export function deferred(op: string, type: TensorType<number>, compute: () => Tensor): Tensor {
  checkFits(op, type);
  return new Tensor(type, 'cpu', undefined, {
    resolve: (tensor) => tensor.fulfil(withRecorder(null, compute).materialise('eagerUse')),
  });
}
