// Operators that take their operands' `DequantizeLinear` into themselves. Types and shapes are known only in a call,
// so each falls back on the floats that the file spells out.
import { isByte } from '../../support/dtype.js';
import type { Tensor } from '../../tensor/index.js';
import { castTo } from '../../tensor/promotion.js';
import type { NodeInfo } from '../node-info.js';
import { checkParameter, dequantize, isPerTensor, isSingle, single, zeroPointAt } from '../quantization.js';
import type { Granularity, Quantized } from '../quantization.js';
import { gatherQuantized } from '../quantized-gather.js';
import { asBlockMatrix, convInteger, multiplyBlocks, multiplyBytes, perChannel } from '../quantized-products.js';
import { countOf } from '../values.js';
import { conv } from './convolutions.js';
import { gemm, matmul } from './layers.js';
import { operator, optional, rankOf, storedTensor, tensor } from './operator.js';
import type { Operator } from './operator.js';

interface Operand extends Quantized {
  readonly granularity: Granularity;
}

/** The input is a plain tensor where only the weight is quantised. */
type Product = (input: Operand | Tensor, weight: Operand, bias: Tensor | undefined) => Tensor;

/** A sum of more products of bytes could overflow int32, where the floats that it stands for do not. */
const maxByteDepth = Math.floor(2 ** 31 / 255 ** 2);

const inFloats = (operand: Operand | Tensor): Tensor =>
  'levels' in operand ? dequantize(operand, operand.granularity) : operand;

function holdsBytes({ levels, zeroPoint }: Operand): boolean {
  return isByte(levels.dtype) && (zeroPoint ?? levels).dtype === levels.dtype;
}

/** Whether its scales and zero points change along no other dimension. */
function variesOnlyAlong({ levels, scale, zeroPoint, granularity }: Operand, dim: number): boolean {
  return [scale, zeroPoint].every(
    (each) =>
      each === undefined ||
      isSingle(each) ||
      (granularity.blockSize === 0 && checkParameter(each, levels.type.shape, granularity) === dim),
  );
}

const isByteInput = (input: Operand): boolean => holdsBytes(input) && isPerTensor(input);

function transposed(operand: Operand): Operand {
  const { axis, blockSize } = operand.granularity;
  const flip = (each: Tensor): Tensor => (rankOf(each) === 2 ? each.transpose(0, 1) : each);
  // An axis that is out of range stays so.
  const granularity = { axis: axis < 0 ? -3 - axis : 1 - axis, blockSize };
  const { levels, scale, zeroPoint } = operand;
  const isValid = axis >= -2 && axis < 2;
  return {
    levels: flip(levels),
    scale: flip(scale),
    zeroPoint: zeroPoint && flip(zeroPoint),
    granularity: isValid ? granularity : operand.granularity,
  };
}

function multiply(input: Operand | Tensor, weight: Operand, isFourBit: boolean, bias?: Tensor): Tensor | undefined {
  const { shape } = weight.levels.type;
  if (!holdsBytes(weight) || shape.length < 2 || shape.includes(0)) return undefined;
  const depth = shape[shape.length - 2];
  if ('levels' in input && isByteInput(input) && variesOnlyAlong(weight, shape.length - 1) && depth <= maxByteDepth) {
    const zeroPoint = input.zeroPoint && single(input.zeroPoint);
    return multiplyBytes({ levels: input.levels, scale: single(input.scale), zeroPoint }, weight, bias);
  }
  const rows = inFloats(input);
  const fits = shape.length === 2 && rows.dtype === 'float32' && rows.type.shape.at(-1) === depth;
  const matrix = fits ? asBlockMatrix(weight, weight.granularity, isFourBit) : undefined;
  return matrix && multiplyBlocks(rows, matrix, bias);
}

const products: Readonly<Record<string, (node: NodeInfo) => Product>> = {
  MatMul(node) {
    const isFourBit = node.fourBitType(3) !== undefined;
    return (input, weight, bias) => {
      const sums = multiply(input, weight, isFourBit, bias);
      if (sums !== undefined) return sums;
      const plain = matmul(inFloats(input), inFloats(weight));
      return bias ? plain.add(bias) : plain;
    };
  },
  Gemm(node) {
    const [plain, isFourBit, transposes] = [gemm(node), node.fourBitType(3) !== undefined, node.flag('transB')];
    const isLayer = !node.flag('transA') && node.float('alpha', 1) === 1 && node.float('beta', 1) === 1;
    return (input, weight, bias) => {
      const fits = isLayer && rankOf(weight.levels) === 2;
      const sums = fits ? multiply(input, transposes ? transposed(weight) : weight, isFourBit, bias) : undefined;
      return sums ?? plain(inFloats(input), inFloats(weight), bias);
    };
  },
  Conv(node) {
    const [plain, convolve] = [conv(node), convInteger(node)];
    return (input, weight, bias) => {
      const { shape } = weight.levels.type;
      const fits = shape.length <= 4 && countOf(shape.slice(1)) <= maxByteDepth;
      if (!(fits && 'levels' in input && isByteInput(input) && holdsBytes(weight) && variesOnlyAlong(weight, 0)))
        return plain(inFloats(input), inFloats(weight), bias);
      const sums = convolve(input, weight);
      const scaled = sums.float().mul(perChannel(single(input.scale).mul(weight.scale), sums));
      return bias ? scaled.add(perChannel(bias, sums)) : scaled;
    };
  },
};

export const hasDequantizingForm = (op: string): boolean => Object.hasOwn(products, op);

const zero = optional(tensor);

/** Its inputs are those of the input's `DequantizeLinear`, or the input alone, then the weight's, and then the bias. */
export function dequantizingProduct(op: string, ofInput: Granularity | undefined, ofWeight: Granularity): Operator {
  return operator([tensor, optional(tensor), zero, tensor, tensor, zero, optional(tensor)], (node) => {
    const [compute, shifted] = [products[op](node), zeroPointAt(node, 5)];
    return (x, xScale, xZero, levels, scale, zeroPoint, bias) =>
      compute(
        xScale && ofInput ? { levels: x, scale: xScale, zeroPoint: xZero, granularity: ofInput } : x,
        { levels, scale, zeroPoint: shifted(zeroPoint), granularity: ofWeight },
        bias,
      );
  });
}

/** Its inputs are those of the table's `DequantizeLinear`, and then the indices. */
export function dequantizingGather(granularity: Granularity): Operator {
  return operator([tensor, storedTensor, zero, tensor], (node) => {
    const axis = node.int('axis', 0);
    return (levels, scale, zeroPoint, indices) =>
      castTo(gatherQuantized({ levels, scale, zeroPoint }, granularity, indices, axis), scale.dtype);
  });
}

/** `Cast(MatMulInteger(a, b, aZero, bZero)) * (one * other) + bias`, from those values in this order. */
export const scaledMatMulInteger = operator([tensor, tensor, zero, zero, tensor, tensor, optional(tensor)], (node) => {
  const shifted = zeroPointAt(node, 3);
  return (a, b, aZero, bZero, one, other, bias) => {
    const [aScale, bScale] = isSingle(one) ? [one, other] : [other, one];
    const weight = { levels: b, scale: bScale, zeroPoint: shifted(bZero) };
    return multiplyBytes({ levels: a, scale: aScale, zeroPoint: aZero }, weight, bias);
  };
});
