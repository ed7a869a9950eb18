// Quantised values are `round(x / scale) + zeroPoint`. These are plain ops, so the scaling fuses with its neighbours.
import type { DType } from '../../support/dtype.js';
import { full, matmulInteger, where } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { NodeInfo } from '../node-info.js';
import { countOf, toTensor } from '../values.js';
import { conv } from './convolutions.js';
import { axisOf, operator, optional, rankOf, storedTensor, tensor } from './operator.js';
import type { OperatorTable } from './operator.js';

const ranges: Partial<Record<DType, { readonly min: number; readonly max: number }>> = {
  uint8: { min: 0, max: 255 },
  int8: { min: -128, max: 127 },
};

/** Shapes a scale or zero point so that it broadcasts against `x`. */
type Align = (parameter: Tensor, x: Tensor) => Tensor;

const isSingle = (parameter: Tensor): boolean => rankOf(parameter) <= 1 && countOf(parameter.shape) === 1;

/** There is one value in all, one for each position along the axis, or one for each block of positions. */
function alignerOf(node: NodeInfo): Align {
  const [axis, blockSize] = [node.int('axis', 1), node.int('block_size', 0)];
  if (blockSize < 0) throw new RangeError(`block_size is ${blockSize}, which is negative`);
  return (parameter, x) => {
    if (isSingle(parameter)) return rankOf(parameter) === 0 ? parameter : parameter.reshape([]);
    const dim = axisOf(axis, rankOf(x));
    const length = x.shape[dim];
    const expected = blockSize === 0 ? [length] : x.shape.with(dim, Math.ceil(length / blockSize));
    if (parameter.shape.join() !== expected.join()) {
      throw new RangeError(
        `a scale or zero point has shape [${parameter.shape.join(', ')}], not [${expected.join(', ')}]`,
      );
    }
    if (blockSize === 0) return parameter.reshape(x.shape.map((size, at) => (at === dim ? size : 1)));
    return parameter.repeatInterleave(Math.min(blockSize, length), dim).slice(dim, 0, length);
  };
}

/** `steps` is the value over its scale. */
function saturated(steps: Tensor, zeroPoint: Tensor | undefined, dtype: DType): Tensor {
  const range = ranges[dtype];
  if (range === undefined) throw new TypeError(`can quantise to uint8 or int8, not ${dtype}`);
  const whole = steps.round();
  return (zeroPoint ? whole.add(zeroPoint) : whole).clamp(range).to(dtype);
}

function quantizeDynamically(x: Tensor): Tensor[] {
  const isEmpty = countOf(x.shape) === 0;
  const zero = (): Tensor => full([], 0, { dtype: x.dtype, device: x.device });
  const [lowest, highest] = isEmpty ? [zero(), zero()] : [x.amin().minimum(0), x.amax().maximum(0)];
  const scale = where(highest.eq(lowest), 1, highest.sub(lowest).div(255));
  const zeroPoint = saturated(lowest.neg().div(scale), undefined, 'uint8');
  return [saturated(x.div(scale), zeroPoint, 'uint8'), scale, zeroPoint];
}

/** Symmetric weights come with zero points of 0, which would cost a sum over each row of the input. */
function hasZeroPoint(node: NodeInfo, input: number): boolean {
  const constant = node.constant(input);
  return constant === undefined || toTensor(constant).ne(0).any().item() !== 0;
}

export const quantizedOperators: OperatorTable = {
  QuantizeLinear: operator([tensor, storedTensor, optional(tensor)], (node) => {
    const [align, dtype, precision] = [alignerOf(node), node.dtype('output_dtype'), node.dtype('precision')];
    // It is about 8-bit floats alone.
    node.ignore('saturate');
    return (x, scale, zeroPoint) => {
      const steps = x.to(precision ?? scale.dtype).div(align(scale, x).to(precision ?? scale.dtype));
      return saturated(steps.float(), zeroPoint && align(zeroPoint, x), zeroPoint?.dtype ?? dtype ?? 'uint8');
    };
  }),

  DequantizeLinear: operator([tensor, storedTensor, optional(tensor)], (node) => {
    const [align, dtype] = [alignerOf(node), node.dtype('output_dtype')];
    return (x, scale, zeroPoint) => {
      const steps = zeroPoint ? x.to('int32').sub(align(zeroPoint, x)) : x;
      return steps
        .float()
        .mul(align(scale, x))
        .to(dtype ?? scale.dtype);
    };
  }),

  DynamicQuantizeLinear: operator([tensor], () => quantizeDynamically, { maxOutputs: 3 }),

  MatMulInteger: operator([tensor, tensor, optional(tensor), optional(tensor)], (node) => {
    const isShifted = hasZeroPoint(node, 3);
    return (a, b, aZeroPoint, bZeroPoint) =>
      matmulInteger(a, b, { aZeroPoint, bZeroPoint: isShifted ? bZeroPoint : undefined });
  }),

  // In float64, which holds every such sum.
  ConvInteger: operator([tensor, tensor, optional(tensor), optional(tensor)], (node) => {
    const convolve = conv(node);
    const centred = (bytes: Tensor, zeroPoint: Tensor | undefined): Tensor => {
      const wide = bytes.to('float64');
      return zeroPoint ? wide.sub(zeroPoint.reshape(bytes.shape.map((_, dim) => (dim === 0 ? -1 : 1)))) : wide;
    };
    return (x, weight, xZeroPoint, weightZeroPoint) =>
      convolve(centred(x, xZeroPoint?.reshape([])), centred(weight, weightZeroPoint), undefined).to('int32');
  }),
};
