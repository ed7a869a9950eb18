// PyTorch's type promotion, and where a plain number departs from it so as not to wrap. Ops in a graph have operands
// of one dtype, so the casts are made here.
import type { Device } from '../backend/devices.js';
import { cast } from '../ir/primitives.js';
import { describeValue } from '../support/describe.js';
import { categoryOf, isByte, isFloat, isInRange, promoteTypes } from '../support/dtype.js';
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

/** Of operands that need no promotion. Ops ask this first, since the rules below would show in the time to record one. */
export function plainDType(a: TensorOrScalar, b: TensorOrScalar): DType | undefined {
  const plain = Tensor.is(a) && (typeof b === 'number' ? isFloat(a.dtype) : Tensor.is(b) && b.dtype === a.dtype);
  return plain ? a.dtype : undefined;
}

/** The dtype of two operands, by PyTorch's rules. */
export function commonDType(op: string, a: TensorOrScalar, b: TensorOrScalar): DType {
  return plainDType(a, b) ?? resultDType(op, [a, b]);
}

/** As `commonDType`, but where a plain number would wrap in that, the next integer dtype that holds it. */
export function holdingDType(op: string, a: TensorOrScalar, b: TensorOrScalar): DType {
  const dtype = commonDType(op, a, b);
  const number = typeof b === 'number' ? b : a;
  if (typeof number !== 'number' || isFloat(dtype) || isInRange(number, dtype)) return dtype;
  return isInRange(number, 'int32') ? 'int32' : 'int64';
}

/** JavaScript has no `2.0`, and nearly any sum or product of 8 bits overflows. So beside them a plain number is a float. */
export function arithmeticDType(op: string, a: TensorOrScalar, b: TensorOrScalar): DType {
  const other = typeof b === 'number' ? a : typeof a === 'number' ? b : undefined;
  return Tensor.is(other) && isByte(other.dtype) ? 'float32' : holdingDType(op, a, b);
}

/** A dtype in which integers and a plain number both keep their true values, as far as their order goes. */
export function exactDType(op: string, a: TensorOrScalar, b: TensorOrScalar): DType {
  const dtype = holdingDType(op, a, b);
  if (!isFloat(dtype) || isFloatTensor(a) || isFloatTensor(b)) return dtype;
  return isWhole(a) && isWhole(b) ? 'int64' : 'float64';
}

function isFloatTensor(value: TensorOrScalar): boolean {
  return Tensor.is(value) && isFloat(value.dtype);
}

function isWhole(value: TensorOrScalar): boolean {
  return typeof value !== 'number' || (Number.isInteger(value) && isInRange(value, 'int64'));
}

export function castTo(input: Tensor, dtype: DType): Tensor {
  return input.dtype === dtype ? input : apply(cast, [input], { dtype });
}

/** Integers and bools add up and multiply in int64. */
export function accumulating(input: Tensor): Tensor {
  return isFloat(input.dtype) ? input : castTo(input, 'int64');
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

/** A value that is to be written into `input`. It must fit the dtype. */
export function fillOperand(op: string, value: Scalar, { dtype, device }: Tensor): Operand {
  dtypeOfScalar(op, value);
  checkFill(op, value, dtype);
  return toOperand(value, dtype, device);
}
