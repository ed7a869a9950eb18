import type { Op } from '../../ir/node.js';
import { pointwise } from '../../ir/pointwise.js';
import * as activations from '../../ops/activations.js';
import * as elementwise from '../../ops/elementwise.js';
import { isFloat } from '../../support/dtype.js';
import { apply, checkTensor } from '../apply.js';
import { checkChoice, checkNumber, checkOptions } from '../arguments.js';
import { toFloat } from '../promotion.js';
import type { Tensor } from '../tensor.js';

type Unary = (input: Tensor) => Tensor;

function unary(op: Op<undefined>): Unary {
  return (input) => apply(op, [checkTensor(op.name, input)], undefined);
}

/** Integers become float32 first. */
function floating(op: Op<undefined>): Unary {
  return (input) => apply(op, [toFloat(op.name, input)], undefined);
}

/** Integers are whole already. */
function rounding(op: Op<undefined>): Unary {
  return (input) => {
    const { dtype } = checkTensor(op.name, input);
    return apply(isFloat(dtype) || dtype === 'bool' ? op : pointwise.copy, [input], undefined);
  };
}

export const neg: Unary = unary(pointwise.neg);
export const abs: Unary = unary(pointwise.abs);
export const square: Unary = (input) =>
  apply(elementwise.square, [checkTensor('square', input).dtype === 'bool' ? input.to('int64') : input], undefined);
export const exp: Unary = floating(pointwise.exp);
export const log: Unary = floating(pointwise.log);
export const sqrt: Unary = floating(pointwise.sqrt);
export const rsqrt: Unary = floating(elementwise.rsqrt);
export const reciprocal: Unary = floating(elementwise.reciprocal);
export const sin: Unary = floating(pointwise.sin);
export const cos: Unary = floating(pointwise.cos);
export const tanh: Unary = floating(pointwise.tanh);
export const erf: Unary = floating(pointwise.erf);
export const sigmoid: Unary = floating(activations.sigmoid);
export const floor: Unary = rounding(pointwise.floor);
export const ceil: Unary = rounding(pointwise.ceil);
/** Halves go to the even neighbour. */
export const round: Unary = rounding(pointwise.round);
export const trunc: Unary = rounding(pointwise.trunc);
export const isnan: Unary = unary(elementwise.isnan);
export const isinf: Unary = unary(elementwise.isinf);
export const isfinite: Unary = unary(elementwise.isfinite);
export const logicalNot: Unary = unary(elementwise.logicalNot);
export const relu: Unary = unary(activations.relu);
export const silu: Unary = unary(activations.silu);

export function gelu(input: Tensor, options?: { approximate?: 'none' | 'tanh' }): Tensor {
  const { approximate = 'none' } = checkOptions('gelu', options, ['approximate']);
  const exact = checkChoice('gelu', 'approximate', approximate, ['none', 'tanh']) === 'none';
  return apply(exact ? activations.gelu : activations.geluTanh, [checkTensor('gelu', input)], undefined);
}

export function leakyRelu(input: Tensor, options?: { negativeSlope?: number }): Tensor {
  const { negativeSlope = 0.01 } = checkOptions('leakyRelu', options, ['negativeSlope']);
  const operands = [checkTensor('leakyRelu', input), checkNumber('leakyRelu', 'negativeSlope', negativeSlope)];
  return apply(activations.leakyRelu, operands, undefined);
}
