// Quantised values are `round(x / scale) + zeroPoint`. These are plain ops, so the scaling fuses with its neighbours.
import type { DType } from '../support/dtype.js';
import { arange, full, where } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import { storedDTypeOf } from './data-types.js';
import type { DeclaredType } from './data-types.js';
import type { NodeInfo } from './node-info.js';
import { axisOf, rankOf } from './operators/operator.js';
import { countOf, toTensor } from './values.js';

export interface Quantized {
  readonly levels: Tensor;
  readonly scale: Tensor;
  readonly zeroPoint?: Tensor;
}

/** There is one scale in all, one for each position along the axis, or one for each block of positions. */
export interface Granularity {
  readonly axis: number;
  /** 0 for none. */
  readonly blockSize: number;
}

const ranges: Partial<Record<DeclaredType, { readonly min: number; readonly max: number }>> = {
  uint8: { min: 0, max: 255 },
  int8: { min: -128, max: 127 },
  uint4: { min: 0, max: 15 },
  int4: { min: -8, max: 7 },
};

export function granularityOf(node: NodeInfo): Granularity {
  const [axis, blockSize] = [node.int('axis', 1), node.int('block_size', 0)];
  if (blockSize < 0) throw new RangeError(`block_size is ${blockSize}, which is negative`);
  return { axis, blockSize };
}

export const isSingle = (parameter: Tensor): boolean => rankOf(parameter) <= 1 && countOf(parameter.shape) === 1;

export function isPerTensor({ scale, zeroPoint }: Quantized): boolean {
  return isSingle(scale) && (zeroPoint === undefined || isSingle(zeroPoint));
}

/** Of a scale or zero point that is not single. Returns the dimension that it runs along. */
export function checkParameter(parameter: Tensor, shape: readonly number[], { axis, blockSize }: Granularity): number {
  const dim = axisOf(axis, shape.length);
  const expected = blockSize === 0 ? [shape[dim]] : shape.with(dim, Math.ceil(shape[dim] / blockSize));
  if (parameter.shape.join() !== expected.join()) {
    throw new RangeError(
      `a scale or zero point has shape [${parameter.shape.join(', ')}], not [${expected.join(', ')}]`,
    );
  }
  return dim;
}

export function single(parameter: Tensor): Tensor {
  if (!isSingle(parameter))
    throw new RangeError(`a scale or zero point has shape [${parameter.shape.join(', ')}], and must be one value`);
  return rankOf(parameter) === 0 ? parameter : parameter.reshape([]);
}

/** Shapes a scale or zero point so that it broadcasts against `x`. */
export function aligned(parameter: Tensor, x: Tensor, granularity?: Granularity): Tensor {
  if (granularity === undefined || isSingle(parameter)) return single(parameter);
  const { shape } = x.type;
  const dim = checkParameter(parameter, shape, granularity);
  if (granularity.blockSize === 0) return parameter.reshape(shape.map((size, at) => (at === dim ? size : 1)));
  return parameter.repeatInterleave(Math.min(granularity.blockSize, shape[dim]), dim).slice(dim, 0, shape[dim]);
}

/** `steps` is the value over its scale. */
export function saturated(steps: Tensor, zeroPoint: Tensor | undefined, type: DeclaredType): Tensor {
  const range = ranges[type];
  if (range === undefined) throw new TypeError(`can quantise to int4, uint4, uint8 or int8, not ${type}`);
  const whole = steps.round();
  return (zeroPoint ? whole.add(zeroPoint) : whole).clamp(range).to(storedDTypeOf(type));
}

/** With one scale, and in float32. */
export function quantize(x: Tensor, scale: Tensor, zeroPoint: Tensor | undefined, dtype: DType): Tensor {
  return saturated(x.div(single(scale)), zeroPoint && single(zeroPoint), zeroPoint?.dtype ?? dtype);
}

/** In float32. With no granularity there is one scale. */
export function dequantize({ levels, scale, zeroPoint }: Quantized, granularity?: Granularity): Tensor {
  const steps = zeroPoint ? levels.to('int32').sub(aligned(zeroPoint, levels, granularity)) : levels;
  return steps.float().mul(castTo(aligned(scale, levels, granularity), 'float32'));
}

export function quantizeDynamically(x: Tensor): Required<Quantized> {
  const isEmpty = countOf(x.shape) === 0;
  const zero = (): Tensor => full([], 0, { dtype: x.dtype, device: x.device });
  const [lowest, highest] = isEmpty ? [zero(), zero()] : [x.amin().minimum(0), x.amax().maximum(0)];
  const scale = where(highest.eq(lowest), 1, highest.sub(lowest).div(255));
  const zeroPoint = saturated(lowest.neg().div(scale), undefined, 'uint8');
  return { levels: saturated(x.div(scale), zeroPoint, 'uint8'), scale, zeroPoint };
}

/** Symmetric weights come with zero points of 0, which would cost a sum over each row of the input. This drops those. */
export function zeroPointAt(node: NodeInfo, input: number): (zeroPoint: Tensor | undefined) => Tensor | undefined {
  const constant = node.constant(input);
  const isShifted = constant === undefined || toTensor(constant).ne(0).any().item() !== 0;
  return (zeroPoint) => (isShifted ? zeroPoint : undefined);
}

/** Each byte's levels along the last axis, from its lowest bits up. */
export function unpackBits(bytes: Tensor, bits: number): Tensor {
  if (bits === 8) return bytes;
  const shifts = arange(0, 8, bits, { device: bytes.device }).to('uint8');
  return bytes
    .unsqueeze(-1)
    .bitwiseRightShift(shifts)
    .bitwiseAnd(2 ** bits - 1)
    .flatten(-2);
}
