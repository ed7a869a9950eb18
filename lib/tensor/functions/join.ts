import * as primitives from '../../ir/primitives.js';
import { stack as stacked } from '../../ops/stack.js';
import { sameItems } from '../../support/collections.js';
import { describeValue } from '../../support/describe.js';
import { promoteTypes } from '../../support/dtype.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim } from '../arguments.js';
import { dimOf } from '../dimensions.js';
import { castTo } from '../promotion.js';
import type { Tensor } from '../tensor.js';

function promoted(op: string, tensors: readonly Tensor[]): Tensor[] {
  if (!Array.isArray(tensors))
    throw new TypeError(`${op}: expected an array of tensors, not ${describeValue(tensors)}`);
  if (tensors.length === 0) throw new RangeError(`${op}: needs at least one tensor`);
  const parts: Tensor[] = [];
  let { dtype } = checkTensor(op, tensors[0]);
  for (const part of tensors as readonly Tensor[]) {
    dtype = promoteTypes(dtype, checkTensor(op, part).dtype);
    parts.push(part);
  }
  return parts.map((part) => castTo(part, dtype));
}

/** Joins tensors along a dimension that they have. As in PyTorch, one of shape [0] fits beside any. */
export function cat(tensors: readonly Tensor[], dim = 0): Tensor {
  checkArity('cat', arguments, 2);
  const all = promoted('cat', tensors);
  const others = all.filter((part) => !sameItems(part.type.shape, [0]));
  if (others.length === 0) return apply(primitives.cat, all, { dim: 0 });
  // Beside vectors it stays, so that the op is the same at every size.
  const parts = others[0].type.shape.length === 1 ? all : others;
  return apply(primitives.cat, parts, { dim: dimOf('cat', parts[0], dim) });
}

/** Joins tensors of one shape along a new dimension. */
export function stack(tensors: readonly Tensor[], dim = 0): Tensor {
  checkArity('stack', arguments, 2);
  const parts = promoted('stack', tensors);
  return apply(stacked, parts, { dim: checkDim('stack', dim, parts[0].type.shape.length + 1) });
}
