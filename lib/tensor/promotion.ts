// PyTorch's type promotion. Ops in a graph have operands of one dtype, so the casts are made here.
import type { Device } from '../backend/devices.js';
import { cast } from '../ir/primitives.js';
import { describeValue } from '../support/describe.js';
import { categoryOf, isFloat, promoteTypes } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { apply, checkTensor } from './apply.js';
import { checkFill, tensor } from './from-data.js';
import type { Operand } from './recorder.js';
import { Tensor } from './tensor.js';

export type Scalar = number | boolean | bigint;

export type TensorOrScalar = Tensor | Scalar;

export function dtypeOfScalar(op: string, value: Scalar): DType {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? 'int64' : 'float32';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value !== 'bigint')
    throw new TypeError(`${op}: expected a tensor or a number, not ${describeValue(value)}`);
  checkFill(op, value, 'int64');
  return 'int64';
}

/** A tensor with dimensions outranks one with none, which outranks a number, unless the lower is of a higher category. */
export function resultDType(op: string, values: readonly TensorOrScalar[]): DType {
  const byRank: (DType | undefined)[] = [undefined, undefined, undefined];
  for (const value of values) {
    const isTensor = Tensor.is(value);
    const dtype = isTensor ? value.dtype : dtypeOfScalar(op, value);
    const rank = isTensor ? Number(value.type.shape.length === 0) : 2;
    byRank[rank] = promoteTypes(byRank[rank] ?? dtype, dtype);
  }
  let result: DType | undefined;
  for (const dtype of byRank) {
    if (dtype !== undefined && (result === undefined || categoryOf(dtype) > categoryOf(result))) result = dtype;
  }
  return result ?? 'float32';
}

export function castTo(input: Tensor, dtype: DType): Tensor {
  return input.dtype === dtype ? input : apply(cast, [input], { dtype });
}

export function floatOf(dtype: DType): DType {
  return isFloat(dtype) ? dtype : 'float32';
}

export function toFloat(op: string, input: Tensor): Tensor {
  return castTo(checkTensor(op, input), floatOf(input.dtype));
}

export function toOperand(value: TensorOrScalar, dtype: DType, device: Device): Operand {
  if (typeof value === 'number') return value;
  if (typeof value === 'object') return castTo(value, dtype);
  const number = Number(value);
  return Number.isSafeInteger(number) || isFloat(dtype) ? number : castTo(tensor(value, { device }), dtype);
}

/** Both in `dtype`, and at least one of them a tensor. `otherwise` is the device if neither is a tensor yet. */
export function toOperands(a: TensorOrScalar, b: TensorOrScalar, dtype: DType, otherwise: Device = 'cpu'): Operand[] {
  const device = typeof a === 'object' ? a.device : typeof b === 'object' ? b.device : otherwise;
  const [first, second] = [toOperand(a, dtype, device), toOperand(b, dtype, device)];
  const bothNumbers = typeof first === 'number' && typeof second === 'number';
  return [bothNumbers ? tensor(first, { dtype, device }) : first, second];
}
