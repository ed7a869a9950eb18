import type { Op } from '../../ir/node.js';
import { pointwise } from '../../ir/pointwise.js';
import * as activations from '../../ops/activations.js';
import * as elementwise from '../../ops/elementwise.js';
import * as functions from '../../ops/float-functions.js';
import { isFloat } from '../../support/dtype.js';
import { apply, applyRule, calledAs, checkTensor } from '../apply.js';
import { checkArity, checkChoice, checkNumber, checkOptions } from '../arguments.js';
import { dimOf } from '../dimensions.js';
import { checkFill, largestFloats } from '../from-data.js';
import { toFloat } from '../promotion.js';
import type { Tensor } from '../tensor.js';

type Unary = (input: Tensor) => Tensor;

function unary(op: Op<undefined>): Unary {
  return function (input) {
    checkArity(op.name, arguments, 1);
    return apply(op, [checkTensor(op.name, input)], undefined);
  };
}

/** Integers become float32 first. */
function floating(op: Op<undefined>): Unary {
  return function (input) {
    checkArity(op.name, arguments, 1);
    return apply(op, [toFloat(op.name, input)], undefined);
  };
}

/** Integers are whole already. */
function rounding(op: Op<undefined>): Unary {
  return function (input) {
    checkArity(op.name, arguments, 1);
    const { dtype } = checkTensor(op.name, input);
    return apply(isFloat(dtype) || dtype === 'bool' ? op : pointwise.copy, [input], undefined);
  };
}

/** `-x`. */
export const neg: Unary = unary(pointwise.neg);
/** The absolute value. */
export const abs: Unary = unary(pointwise.abs);
/** -1, 0 or 1. NaN gives 0. */
export const sign: Unary = unary(elementwise.sign);
/** `x * x`. */
export const square: Unary = function (input) {
  checkArity('square', arguments, 1);
  return apply(
    elementwise.square,
    [checkTensor('square', input).dtype === 'bool' ? input.to('int64') : input],
    undefined,
  );
};
/** e to the power of each element. */
export const exp: Unary = floating(pointwise.exp);
/** 2 to the power of each element. */
export const exp2: Unary = floating(pointwise.exp2);
/** `exp(x) - 1`, accurate near 0. */
export const expm1: Unary = floating(pointwise.expm1);
/** The natural logarithm. */
export const log: Unary = floating(pointwise.log);
/** `log(1 + x)`, accurate near 0. */
export const log1p: Unary = floating(pointwise.log1p);
/** The logarithm to base 2. */
export const log2: Unary = floating(pointwise.log2);
/** The logarithm to base 10. */
export const log10: Unary = floating(pointwise.log10);
/** The square root. */
export const sqrt: Unary = floating(pointwise.sqrt);
/** `1 / sqrt(x)`. */
export const rsqrt: Unary = floating(elementwise.rsqrt);
/** `1 / x`. */
export const reciprocal: Unary = floating(elementwise.reciprocal);
/** The sine of angles in radians. */
export const sin: Unary = floating(pointwise.sin);
/** The cosine of angles in radians. */
export const cos: Unary = floating(pointwise.cos);
/** The tangent of angles in radians. */
export const tan: Unary = floating(pointwise.tan);
/** The inverse sine, from -π/2 to π/2. */
export const asin: Unary = floating(elementwise.asin);
/** The inverse cosine, from 0 to π. */
export const acos: Unary = floating(elementwise.acos);
/** The inverse tangent, from -π/2 to π/2. */
export const atan: Unary = floating(elementwise.atan);
/** The hyperbolic sine. */
export const sinh: Unary = floating(pointwise.sinh);
/** The hyperbolic cosine. */
export const cosh: Unary = floating(pointwise.cosh);
/** The hyperbolic tangent. */
export const tanh: Unary = floating(pointwise.tanh);
/** The inverse hyperbolic sine. */
export const asinh: Unary = floating(functions.asinh);
/** The inverse hyperbolic cosine. */
export const acosh: Unary = floating(functions.acosh);
/** The inverse hyperbolic tangent. */
export const atanh: Unary = floating(functions.atanh);
/** The error function. */
export const erf: Unary = floating(pointwise.erf);
/** `1 - erf(x)`, accurate for large `x`. */
export const erfc: Unary = floating(pointwise.erfc);
/** The inverse of `erf`. */
export const erfinv: Unary = floating(pointwise.erfinv);
/** `1 / (1 + exp(-x))`. */
export const sigmoid: Unary = floating(activations.sigmoid);
/** Rounds down. */
export const floor: Unary = rounding(pointwise.floor);
/** Rounds up. */
export const ceil: Unary = rounding(pointwise.ceil);
/** Rounds to the nearest whole number. Halves go to the even neighbour. */
export const round: Unary = rounding(pointwise.round);
/** Rounds towards zero. */
export const trunc: Unary = rounding(pointwise.trunc);
/** What `trunc` drops. It has the sign of `x`. */
export const frac: Unary = unary(functions.frac);
/** True where an element is NaN. */
export const isnan: Unary = unary(elementwise.isnan);
/** True where an element is infinite, of either sign. */
export const isinf: Unary = unary(elementwise.isinf);
/** True where an element is neither infinite nor NaN. */
export const isfinite: Unary = unary(elementwise.isfinite);
/** True where an element is zero. */
export const logicalNot: Unary = unary(elementwise.logicalNot);
/** Inverts each bit of integers, or each bool. */
export const bitwiseNot: Unary = unary(elementwise.bitwiseNot);
/** `max(x, 0)`. NaN stays. */
export const relu: Unary = unary(activations.relu);
/** `x * sigmoid(x)`. */
export const silu: Unary = unary(activations.silu);
/** `x * tanh(softplus(x))`. */
export const mish: Unary = unary(activations.mish);
/** `x / 6 + 0.5`, clamped between 0 and 1. */
export const hardsigmoid: Unary = unary(activations.hardsigmoid);
/** `x * hardsigmoid(x)`. */
export const hardswish: Unary = unary(activations.hardswish);
/** `log(sigmoid(x))`, without its underflow. */
export const logsigmoid: Unary = unary(activations.logsigmoid);
/** `elu` with an `alpha` of 1.6733, times 1.0507. */
export const selu: Unary = unary(activations.selu);
/** `x / (1 + abs(x))`. */
export const softsign: Unary = floating(activations.softsign);

function bounded(op: string, input: Tensor, low: number, high: number): Tensor {
  const { dtype } = checkTensor(op, input);
  if (dtype === 'bool') throw new TypeError(`${op}: does not take bool tensors`);
  if (low > high) throw new RangeError(`${op}: minVal, ${low}, is above maxVal, ${high}`);
  // Unlike `clamp`, it keeps the dtype, and so drops a bound's fraction.
  const [min, max] = [low, high].map((bound) => (isFloat(dtype) ? bound : Math.trunc(bound)));
  for (const bound of [min, max]) checkFill(op, bound, dtype);
  const origin = { label: op };
  const raised = calledAs(origin, apply(pointwise.maximum, [input, min], undefined));
  return calledAs(origin, apply(pointwise.minimum, [raised, max], undefined));
}

/** Clamps between 0 and 6. */
export function relu6(input: Tensor): Tensor {
  checkArity('relu6', arguments, 1);
  return bounded('relu6', input, 0, 6);
}

/** Clamps between `minVal` and `maxVal`, by default -1 and 1. */
export function hardtanh(input: Tensor, options?: { minVal?: number; maxVal?: number }): Tensor {
  checkArity('hardtanh', arguments, 2);
  const op = 'hardtanh';
  const { minVal = -1, maxVal = 1 } = checkOptions(op, options, ['minVal', 'maxVal']);
  return bounded(op, input, checkNumber(op, 'minVal', minVal), checkNumber(op, 'maxVal', maxVal));
}

/** Multiplies the negative elements by `weight`: one slope, or one for each channel of [batch, channels, ...]. */
export function prelu(input: Tensor, weight: Tensor): Tensor {
  checkArity('prelu', arguments, 2);
  return apply(activations.prelu, [checkTensor('prelu', input), checkTensor('prelu', weight)], undefined);
}

/** `x` times the normal distribution function of `x`, exactly or by the tanh approximation. */
export function gelu(input: Tensor, options?: { approximate?: 'none' | 'tanh' }): Tensor {
  checkArity('gelu', arguments, 2);
  const { approximate = 'none' } = checkOptions('gelu', options, ['approximate']);
  const exact = checkChoice('gelu', 'approximate', approximate, ['none', 'tanh']) === 'none';
  return apply(exact ? activations.gelu : activations.geluTanh, [checkTensor('gelu', input)], undefined);
}

/** Multiplies the negative elements by `negativeSlope`, by default 0.01. */
export function leakyRelu(input: Tensor, options?: { negativeSlope?: number }): Tensor {
  checkArity('leakyRelu', arguments, 2);
  const { negativeSlope = 0.01 } = checkOptions('leakyRelu', options, ['negativeSlope']);
  const operands = [checkTensor('leakyRelu', input), checkNumber('leakyRelu', 'negativeSlope', negativeSlope)];
  return apply(activations.leakyRelu, operands, undefined);
}

/** `alpha * (exp(x) - 1)` for the negative elements. `alpha` is 1 by default. */
export function elu(input: Tensor, options?: { alpha?: number }): Tensor {
  checkArity('elu', arguments, 2);
  const { alpha = 1 } = checkOptions('elu', options, ['alpha']);
  return apply(activations.elu, [checkTensor('elu', input), checkNumber('elu', 'alpha', alpha)], undefined);
}

/** `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above `threshold`. The defaults are 1 and 20. */
export function softplus(input: Tensor, options?: { beta?: number; threshold?: number }): Tensor {
  checkArity('softplus', arguments, 2);
  const { beta = 1, threshold = 20 } = checkOptions('softplus', options, ['beta', 'threshold']);
  const numbers = [checkNumber('softplus', 'beta', beta), checkNumber('softplus', 'threshold', threshold)];
  return apply(activations.softplus, [checkTensor('softplus', input), ...numbers], undefined);
}

/** The first half of `dim`, by default the last dimension, times the sigmoid of its second half. */
export function glu(input: Tensor, dim = -1): Tensor {
  checkArity('glu', arguments, 2);
  const at = dimOf('glu', input, dim);
  return applyRule(activations.gluRule, [input], { dim: at });
}

/** Replaces NaN and the infinities: by default with 0, and with the dtype's largest and lowest finite values. */
export function nanToNum(input: Tensor, options?: { nan?: number; posinf?: number; neginf?: number }): Tensor {
  checkArity('nanToNum', arguments, 2);
  const op = 'nanToNum';
  const largest = largestFloats[checkTensor(op, input).dtype] ?? Number.MAX_VALUE;
  const { nan = 0, posinf = largest, neginf = -largest } = checkOptions(op, options, ['nan', 'posinf', 'neginf']);
  const numbers = [checkNumber(op, 'nan', nan), checkNumber(op, 'posinf', posinf), checkNumber(op, 'neginf', neginf)];
  if (!isFloat(input.dtype)) return apply(pointwise.copy, [input], undefined);
  return apply(elementwise.nanToNum, [input, ...numbers], undefined);
}
