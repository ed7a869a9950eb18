// Operands broadcast, and either may be a number, a boolean or a bigint.
import type { Op } from '../../ir/node.js';
import { pointwise } from '../../ir/pointwise.js';
import { broadcast } from '../../ir/shape.js';
import type { Shape } from '../../ir/shape.js';
import { checkSameDType } from '../../ops/composite.js';
import * as elementwise from '../../ops/elementwise.js';
import * as functions from '../../ops/float-functions.js';
import { isFloat, isHalf } from '../../support/dtype.js';
import type { DType } from '../../support/dtype.js';
import { apply, calledAs, checkTensor } from '../apply.js';
import { checkArity, checkChoice, checkFlag, checkNumber, checkOptions } from '../arguments.js';
import { checkFill } from '../from-data.js';
import {
  arithmeticDType,
  castTo,
  commonDType,
  exactDType,
  fillOperand,
  floatOf,
  holdingDType,
  plainDType,
  resultDType,
  toOperands,
} from '../promotion.js';
import type { TensorOrScalar } from '../promotion.js';
import { Tensor } from '../tensor.js';

type Binary = (input: TensorOrScalar, other: TensorOrScalar) => Tensor;

function inDType(op: Op<undefined>, a: TensorOrScalar, b: TensorOrScalar, dtype: DType): Tensor {
  return apply(op, toOperands(a, b, dtype), undefined);
}

function binary(op: Op<undefined>, dtypeOf = holdingDType): Binary {
  return function (a, b) {
    checkArity(op.name, arguments, 2);
    return inDType(op, a, b, plainDType(a, b) ?? dtypeOf(op.name, a, b));
  };
}

/** A fraction makes the result float32, but is taken off the integers before they are rounded to that. */
function leftOver(op: Op<undefined>): Binary {
  return function (a, b) {
    checkArity(op.name, arguments, 2);
    const dtype = exactDType(op.name, a, b);
    const result = inDType(op, a, b, dtype);
    return dtype === 'float64' ? castTo(result, commonDType(op.name, a, b)) : result;
  };
}

/** For an op that runs under another name: the error has the name that was called, and the operands in its order. */
function checkBroadcast(name: string, a: TensorOrScalar, b: TensorOrScalar): void {
  if (Tensor.is(a) && Tensor.is(b)) broadcast(name, a.type.shape, b.type.shape);
}

function isFactor(value: TensorOrScalar, dtype: DType): boolean {
  return !Tensor.is(value) || (value.type.shape.length === 0 && value.dtype !== dtype);
}

/** As in PyTorch, a number or a 0-d tensor that scales a 16-bit tensor keeps float32's precision and range. */
function scalesWide(a: TensorOrScalar, b: TensorOrScalar, dtype: DType): boolean {
  return isHalf(dtype) && (isFactor(a, dtype) || isFactor(b, dtype));
}

function scaling(op: Op<undefined>, a: TensorOrScalar, b: TensorOrScalar, dtype: DType): Tensor {
  return scalesWide(a, b, dtype) ? castTo(inDType(op, a, b, 'float32'), dtype) : inDType(op, a, b, dtype);
}

/** The largest int64 values round to 2^63 in float64, and would then equal it. */
function pastInt64(value: TensorOrScalar, other: TensorOrScalar): TensorOrScalar {
  return value === 2 ** 63 && Tensor.is(other) && other.dtype === 'int64' ? Infinity : value;
}

function comparison(op: Op<undefined>, swappedName?: string): Binary {
  const name = swappedName ?? op.name;
  const swapped = { label: name, isSwapped: true };
  return function (a, b) {
    checkArity(name, arguments, 2);
    const operands = toOperands(pastInt64(a, b), pastInt64(b, a), plainDType(a, b) ?? exactDType(name, a, b));
    if (swappedName === undefined) return apply(op, operands, undefined);
    checkBroadcast(name, a, b);
    return calledAs(swapped, apply(op, operands.toReversed(), undefined));
  };
}

function isBool(value: TensorOrScalar): boolean {
  return Tensor.is(value) ? value.dtype === 'bool' : typeof value === 'boolean';
}

function logical(name: string, op: Op<undefined>): Binary {
  return function (a, b) {
    checkArity(name, arguments, 2);
    resultDType(name, [a, b]);
    checkBroadcast(name, a, b);
    return inDType(op, a, b, 'bool');
  };
}

/** Integers become float32 first. */
function floating(op: Op<undefined>): Binary {
  return function (a, b) {
    checkArity(op.name, arguments, 2);
    return inDType(op, a, b, floatOf(commonDType(op.name, a, b)));
  };
}

/** For a composite whose operands may change places. It takes its dtype from the first, which so must be a tensor. */
function symmetric(op: Op<undefined>): Binary {
  return function (a, b) {
    checkArity(op.name, arguments, 2);
    const operands = toOperands(a, b, floatOf(commonDType(op.name, a, b)));
    return apply(op, typeof operands[0] === 'number' ? operands.toReversed() : operands, undefined);
  };
}

function shift(op: Op<undefined>): Binary {
  return function (a, b) {
    checkArity(op.name, arguments, 2);
    if (isBool(a) && isBool(b)) throw new TypeError(`${op.name}: does not take bool tensors`);
    return inDType(op, a, b, holdingDType(op.name, a, b));
  };
}

/** `input + other`. */
export const add: Binary = binary(pointwise.add, arithmeticDType);
/** `input - other`. */
export const sub: Binary = function (a, b) {
  checkArity('sub', arguments, 2);
  if (isBool(a) || isBool(b)) throw new TypeError('sub: does not take bool operands: invert a mask with logicalNot()');
  return inDType(pointwise.sub, a, b, plainDType(a, b) ?? arithmeticDType('sub', a, b));
};
/** `input * other`. */
export const mul: Binary = function (a, b) {
  checkArity('mul', arguments, 2);
  return scaling(pointwise.mul, a, b, plainDType(a, b) ?? arithmeticDType('mul', a, b));
};
/** What a division that rounds down leaves. It has the divisor's sign. */
export const remainder: Binary = leftOver(pointwise.remainder);
/** What a division that rounds towards zero leaves. It has the dividend's sign, as with `%`. */
export const fmod: Binary = leftOver(pointwise.fmod);
/** The larger of each pair, or NaN if either is. */
export const maximum: Binary = binary(pointwise.maximum);
/** The smaller of each pair, or NaN if either is. */
export const minimum: Binary = binary(pointwise.minimum);
/** The angle of the point (`other`, `input`), from -π to π. */
export const atan2: Binary = floating(pointwise.atan2);
/** The magnitude of `input` with the sign of `other`, also where that is a zero or a NaN. */
export const copysign: Binary = floating(pointwise.copysign);
/** `sqrt(input * input + other * other)`, without overflow. */
export const hypot: Binary = symmetric(functions.hypot);
/** `log(exp(input) + exp(other))`, without overflow. */
export const logaddexp: Binary = symmetric(functions.logaddexp);
/** True where `input` equals `other`. */
export const eq: Binary = comparison(pointwise.eq);
/** True where `input` differs from `other`. */
export const ne: Binary = comparison(pointwise.ne);
/** True where `input < other`. */
export const lt: Binary = comparison(pointwise.lt);
/** True where `input <= other`. */
export const le: Binary = comparison(pointwise.le);
/** True where `input > other`. */
export const gt: Binary = comparison(pointwise.lt, 'gt');
/** True where `input >= other`. */
export const ge: Binary = comparison(pointwise.le, 'ge');
/** `input & other`, for integers and bools. */
export const bitwiseAnd: Binary = binary(pointwise.bitwiseAnd);
/** `input | other`, for integers and bools. */
export const bitwiseOr: Binary = binary(pointwise.bitwiseOr);
/** `input ^ other`, for integers and bools. */
export const bitwiseXor: Binary = binary(pointwise.bitwiseXor);
/** `input << other`, for integers. A shift that is negative or too long gives 0. */
export const bitwiseLeftShift: Binary = shift(pointwise.bitwiseLeftShift);
/** `input >> other`, for integers. A shift that is negative or too long leaves only the sign. */
export const bitwiseRightShift: Binary = shift(pointwise.bitwiseRightShift);
/** True where neither is zero. */
export const logicalAnd: Binary = logical('logicalAnd', pointwise.bitwiseAnd);
/** True where either is not zero. */
export const logicalOr: Binary = logical('logicalOr', pointwise.bitwiseOr);
/** True where exactly one is not zero. */
export const logicalXor: Binary = logical('logicalXor', pointwise.bitwiseXor);

/** `input / other`. Integers become float32, unless a `roundingMode` makes the quotient whole. */
export function div(
  input: TensorOrScalar,
  other: TensorOrScalar,
  options?: { roundingMode?: 'floor' | 'trunc' },
): Tensor {
  checkArity('div', arguments, 3);
  const { roundingMode } = checkOptions('div', options, ['roundingMode']);
  const dtype = plainDType(input, other) ?? holdingDType('div', input, other);
  if (roundingMode === undefined) return scaling(pointwise.div, input, other, floatOf(dtype));
  const floors = checkChoice('div', 'roundingMode', roundingMode, ['floor', 'trunc']) === 'floor';
  if (dtype === 'bool') throw new TypeError('div: cannot round a quotient of bool operands');
  checkBroadcast('div', input, other);
  // PyTorch rounds this quotient to 16 bits before it drops the fraction.
  if (!floors && isHalf(dtype) && !scalesWide(input, other, dtype)) return div(input, other).trunc();
  return scaling(floors ? pointwise.floorDiv : pointwise.truncDiv, input, other, dtype);
}

/** `input` to the power of `other`. */
export function pow(input: TensorOrScalar, other: TensorOrScalar): Tensor {
  checkArity('pow', arguments, 2);
  const common = arithmeticDType('pow', input, other);
  // As in `pow(10000, arange(…))`, which soon leaves any integer's range.
  const dtype = typeof input === 'number' && Tensor.is(other) ? floatOf(common) : common;
  if (!Tensor.is(other) && Number(other) < 0 && !isFloat(dtype))
    throw new RangeError(`pow: cannot raise ${dtype} to the negative power ${other}`);
  if (Tensor.is(input) && !Tensor.is(other)) {
    // PyTorch has the same shortcuts.
    if (other === 2) return castTo(input, dtype).square();
    if (other === 3 && !isHalf(dtype)) return castTo(input, dtype).square().mul(input);
    if (other === 0.5 && dtype !== 'float16') return castTo(input, dtype).sqrt();
    if (other === -0.5 && dtype !== 'float16') return castTo(input, dtype).rsqrt();
  }
  return inDType(pointwise.pow, input, other, dtype);
}

/** `input` where the condition holds, and `other` elsewhere. */
export function where(condition: Tensor, input: TensorOrScalar, other: TensorOrScalar): Tensor {
  checkArity('where', arguments, 3);
  const dtype = commonDType('where', input, other);
  if (!isFloat(dtype)) for (const value of [input, other]) if (!Tensor.is(value)) checkFill('where', value, dtype);
  const { device } = checkTensor('where', condition);
  return apply(pointwise.where, [...toOperands(input, other, dtype, device), condition], undefined);
}

/** `value` where the bool mask is true, and `input` elsewhere. A tensor as the value has no dimensions. */
export function maskedFill(input: Tensor, mask: Tensor, value: TensorOrScalar): Tensor {
  checkArity('maskedFill', arguments, 3);
  const { dtype } = checkTensor('maskedFill', input);
  const fill = Tensor.is(value) ? castTo(value, dtype) : fillOperand('maskedFill', value, input);
  return apply(elementwise.maskedFill, [input, checkTensor('maskedFill', mask), fill], undefined);
}

/** Raises elements to `min`, and then lowers them to `max`. */
export function clamp(input: Tensor, options?: { min?: TensorOrScalar; max?: TensorOrScalar }): Tensor {
  checkArity('clamp', arguments, 2);
  const { min, max } = checkOptions('clamp', options, ['min', 'max']);
  const bounds = [min, max].filter((bound) => bound !== undefined);
  if (bounds.length === 0) throw new TypeError('clamp: needs a min, a max or both');
  const dtype = resultDType('clamp', [checkTensor('clamp', input), ...bounds]);
  let shape: Shape = input.type.shape;
  for (const bound of bounds) {
    if (Tensor.is(bound)) shape = broadcast('clamp', shape, bound.type.shape);
    else checkFill('clamp', bound, dtype);
  }
  const origin = { label: 'clamp' };
  const raised = min === undefined ? input : calledAs(origin, inDType(pointwise.maximum, input, min, dtype));
  return max === undefined ? raised : calledAs(origin, inDType(pointwise.minimum, raised, max, dtype));
}

/** `input + weight * (end - input)`. It is exactly `end` where the weight is 1. */
export function lerp(input: Tensor, end: Tensor, weight: Tensor | number): Tensor {
  checkArity('lerp', arguments, 3);
  const op = 'lerp';
  const { type } = checkTensor(op, input);
  checkSameDType(op, type, checkTensor(op, end).type);
  if (typeof weight === 'number') return apply(functions.lerp, [input, end, weight], undefined);
  if (checkTensor(op, weight).type.shape.length > 0) checkSameDType(op, type, weight.type);
  return apply(functions.lerp, [input, end, castTo(weight, input.dtype)], undefined);
}

export interface CloseOptions {
  /** Relative to `other`. By default 1e-5. */
  rtol?: number;
  /** By default 1e-8. */
  atol?: number;
  /** Counts two NaNs as close. */
  equalNan?: boolean;
}

function closeness(op: string, input: Tensor, other: Tensor, options: CloseOptions | undefined): Tensor {
  const { rtol = 1e-5, atol = 1e-8, equalNan = false } = checkOptions(op, options, ['rtol', 'atol', 'equalNan']);
  checkSameDType(op, checkTensor(op, input).type, checkTensor(op, other).type);
  checkBroadcast(op, input, other);
  if (!(checkNumber(op, 'rtol', rtol) >= 0 && checkNumber(op, 'atol', atol) >= 0))
    throw new RangeError(`${op}: rtol and atol must not be negative, and are ${rtol} and ${atol}`);
  const [a, b] = [input, other].map((operand) => castTo(operand, floatOf(operand.dtype)));
  const error = a.sub(b).abs();
  const close = input.eq(other).bitwiseOr(error.le(b.mul(rtol).abs().add(atol)).bitwiseAnd(error.lt(Infinity)));
  return checkFlag(op, 'equalNan', equalNan) ? close.bitwiseOr(a.isnan().bitwiseAnd(b.isnan())) : close;
}

/** True where `abs(input - other) <= atol + rtol * abs(other)`. An infinity is close to itself alone. */
export function isclose(input: Tensor, other: Tensor, options?: CloseOptions): Tensor {
  checkArity('isclose', arguments, 3);
  return closeness('isclose', input, other, options);
}

/** Whether `isclose` holds everywhere. It reads its result, as `item()` does. */
export function allclose(input: Tensor, other: Tensor, options?: CloseOptions): boolean {
  checkArity('allclose', arguments, 3);
  return closeness('allclose', input, other, options).all().item() === 1;
}
