import * as ops from '../../ops/integer-matmul.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkOptions } from '../arguments.js';
import type { Tensor } from '../tensor.js';

/** Each is a number, or a tensor of its operand's dtype. */
export interface MatmulIntegerOptions {
  /** One value, or one for each row of `a`: [rows], or [...batch, rows, 1]. */
  readonly aZeroPoint?: Tensor | number;
  /** One value, or one for each column of `b`: [columns], or [...batch, 1, columns]. */
  readonly bZeroPoint?: Tensor | number;
}

function checkZeroPoint(name: string, zeroPoint: Tensor | number, { dtype }: Tensor): Tensor | number {
  if (typeof zeroPoint === 'number') {
    const lowest = dtype === 'int8' ? -128 : 0;
    if (Number.isInteger(zeroPoint) && zeroPoint >= lowest && zeroPoint <= lowest + 255) return zeroPoint;
    throw new RangeError(`matmulInteger: ${name} is ${zeroPoint}, which is no ${dtype}`);
  }
  if (checkTensor('matmulInteger', zeroPoint).dtype === dtype) return zeroPoint;
  throw new TypeError(`matmulInteger: ${name} must be ${dtype}, as its operand is, not ${zeroPoint.dtype}`);
}

/** `matmul` of uint8 or int8 operands, each less its zero point. The sums are exact, in int32. */
export function matmulInteger(a: Tensor, b: Tensor, options?: MatmulIntegerOptions): Tensor {
  checkArity('matmulInteger', arguments, 3);
  const { aZeroPoint, bZeroPoint } = checkOptions('matmulInteger', options, ['aZeroPoint', 'bZeroPoint']);
  const operands: (Tensor | number)[] = [checkTensor('matmulInteger', a), checkTensor('matmulInteger', b)];
  if (aZeroPoint !== undefined) operands.push(checkZeroPoint('aZeroPoint', aZeroPoint, a));
  if (bZeroPoint !== undefined) operands.push(checkZeroPoint('bZeroPoint', bZeroPoint, b));
  const attrs = { aHasZeroPoint: aZeroPoint !== undefined, bHasZeroPoint: bZeroPoint !== undefined };
  return apply(ops.matmulInteger, operands, attrs);
}
