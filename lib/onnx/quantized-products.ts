// Products with quantised operands. None of them makes a float copy of its weight.
import { isByte } from '../support/dtype.js';
import { blockLength, blockLinear } from '../tensor/block-layers.js';
import { byteConvolution, byteLinear, nibbleLinear, nibbleRun } from '../tensor/byte-layers.js';
import * as tf from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import type { NodeInfo } from './node-info.js';
import { conv } from './operators/convolutions.js';
import { rankOf } from './operators/operator.js';
import { WindowAttributes } from './operators/window.js';
import { aligned, checkParameter, isPerTensor, isSingle, single } from './quantization.js';
import type { Granularity, Quantized } from './quantization.js';

type Shifted = Omit<Quantized, 'scale'>;

const plus = (sums: Tensor, bias: Tensor | undefined): Tensor => (bias ? sums.add(bias) : sums);

const hasLength = ({ type: { shape } }: Tensor, length: number): boolean => shape.length === 1 && shape[0] === length;

function singleZeroPoint({ levels: { dtype, device }, zeroPoint }: Shifted): Tensor {
  return zeroPoint ? single(zeroPoint) : tf.zeros([], { dtype, device });
}

/** A scale for each row of a left operand stands upright. */
export function rowScales({ levels, scale }: Quantized): Tensor {
  if (isSingle(scale)) return single(scale);
  return rankOf(scale) === 1 && rankOf(levels) > 1 ? scale.unsqueeze(1) : scale;
}

export function byteSums(a: Shifted, b: Shifted): Tensor {
  return tf.matmulInteger(a.levels, b.levels, { aZeroPoint: a.zeroPoint, bZeroPoint: b.zeroPoint });
}

/** The exact sums, times the product of the scales, which broadcast against them. */
export function multiplyBytes(a: Quantized, b: Quantized, bias?: Tensor): Tensor {
  const [, outputs] = b.levels.type.shape;
  const isLayer =
    rankOf(b.levels) === 2 &&
    b.levels.dtype === 'int8' &&
    b.zeroPoint === undefined &&
    isPerTensor(a) &&
    (isSingle(b.scale) || hasLength(b.scale, outputs)) &&
    [a.scale, b.scale].every(({ dtype }) => dtype === 'float32');
  if (!isLayer) return plus(byteSums(a, b).float().mul(a.scale.mul(b.scale)), bias);
  const input = { levels: a.levels, scale: single(a.scale), zeroPoint: singleZeroPoint(a) };
  const [weight, scales] = [b.levels.transpose(0, 1), b.scale.expand([outputs])];
  if (bias?.dtype === 'float32' && hasLength(bias, outputs)) return byteLinear(input, weight, scales, bias);
  return plus(byteLinear(input, weight, scales), bias);
}

/** A scale or bias for each channel of a convolution's result, or one for all. */
export function perChannel(parameter: Tensor, sums: Tensor): Tensor {
  return aligned(parameter, sums, { axis: 1, blockSize: 0 });
}

/** Exact, in int32. */
export function convInteger(node: NodeInfo): (x: Shifted, weight: Shifted) => Tensor {
  const [inFloats, attributes, groups] = [conv(node), new WindowAttributes(node), node.int('group', 1)];
  return (x, weight) => {
    const { shape } = weight.levels.type;
    const { before, after, ...window } = attributes.over(x.levels.type.shape, shape.slice(2));
    if (!isByte(x.levels.dtype) || !isByte(weight.levels.dtype))
      throw new TypeError(`takes uint8 or int8, not ${x.levels.dtype} and ${weight.levels.dtype}`);
    const zeros = weight.zeroPoint && aligned(weight.zeroPoint, weight.levels, { axis: 0, blockSize: 0 });
    if (window.taps.length <= 2) {
      const zeroPoints = [singleZeroPoint(x), ...(zeros ? [zeros.reshape([-1]).expand([shape[0]])] : [])];
      const padded = { ...window, padding: before, paddingAfter: after };
      return byteConvolution(x.levels, weight.levels, zeroPoints, padded, groups);
    }
    // float64 holds every such sum.
    const [pixels, levels] = [x.levels.to('float64'), weight.levels.to('float64')];
    const sums = inFloats(pixels.sub(singleZeroPoint(x)), zeros ? levels.sub(zeros) : levels, undefined);
    return sums.to('int64').to('int32');
  };
}

/** Stands for `(level - shift) * scale`, with a scale and a shift for each block of a row. */
export interface BlockMatrix {
  /** `[outputs, whole blocks]` of int8, or of uint8 that holds two levels, each plus 8, the first in its low half. */
  readonly levels: Tensor;
  readonly blockSize: number;
  /** `[outputs, blocks]` of float32. */
  readonly scales: Tensor;
  readonly shifts?: Tensor;
}

/** From uint8 levels below 16. */
export function packNibbles(levels: Tensor): Tensor {
  const pairs = levels.unflatten(-1, [-1, 2]);
  return pairs.select(-1, 0).bitwiseOr(pairs.select(-1, 1).bitwiseLeftShift(4));
}

/** From uint8 levels, which become 128 less. */
export const centred = (levels: Tensor): Tensor => levels.bitwiseXor(128).to('int8');

const paddedTo = (rows: Tensor, length: number): Tensor =>
  rows.size(-1) === length ? rows : rows.pad([0, length - rows.size(-1)]);

function blockSums(input: Tensor, weight: BlockMatrix, bias: Tensor | undefined, mayRound: boolean): Tensor {
  const { levels, blockSize, scales } = weight;
  if (levels.dtype === 'int8') return plus(tf.quantizedLinear(input, levels, scales), bias);
  if (!mayRound || blockSize % blockLength !== 0) return plus(nibbleLinear(input, levels, scales), bias);
  const outputs = levels.size(0);
  const multipliers = blockSize === blockLength ? scales : scales.repeatInterleave(blockSize / blockLength, 1);
  const blocks = { levels, multipliers, scales: tf.ones([outputs], { device: input.device }) };
  const attrs = { format: 'int4', inputs: 2 * levels.size(1) } as const;
  if (bias && hasLength(bias, outputs)) return blockLinear(input, blocks, bias, attrs);
  return plus(blockLinear(input, blocks, undefined, attrs), bias);
}

/** In float32, unless it `mayRound` the input to 8 bits. */
export function multiplyBlocks(given: Tensor, weight: BlockMatrix, bias?: Tensor, mayRound = false): Tensor {
  const { blockSize, scales, shifts } = weight;
  const input = paddedTo(given, scales.size(1) * blockSize);
  const sums = blockSums(input, weight, bias, mayRound);
  if (shifts === undefined) return sums;
  const totals = input.unflatten(-1, [scales.size(1), blockSize]).sum(-1);
  // The first operand is computed first, so this sum can be the large product's epilogue.
  return tf.linear(totals, shifts.neg().mul(scales)).add(sums);
}

/** Of a matrix of bytes `[inputs, outputs]`, unless its scales change along the inputs in any other way than by blocks. */
export function asBlockMatrix(
  matrix: Quantized,
  granularity: Granularity,
  isFourBit: boolean,
): BlockMatrix | undefined {
  const { levels, scale, zeroPoint } = matrix;
  const [inputs, outputs] = levels.type.shape;
  const varying = [scale, zeroPoint].filter((each) => each !== undefined).filter((each) => !isSingle(each));
  const isBlocked = granularity.blockSize > 0 && varying.length > 0;
  if (varying.some((each) => checkParameter(each, levels.type.shape, granularity) !== (isBlocked ? 0 : 1)))
    return undefined;
  const blockSize = isBlocked ? Math.min(granularity.blockSize, inputs) : inputs;
  const blocks = Math.ceil(inputs / blockSize);
  const byBlock = (parameter: Tensor): Tensor => castTo(parameter, 'float32').expand([blocks, outputs]).transpose(0, 1);

  const rows = paddedTo(levels.transpose(0, 1), blocks * blockSize);
  const [isSigned, packs] = [levels.dtype === 'int8', isFourBit && blockSize % nibbleRun === 0];
  const centre = isSigned || (isFourBit && !packs) ? 0 : packs ? 8 : 128;
  const shifts =
    zeroPoint?.float().sub(centre) ?? (centre === 0 ? undefined : tf.full([], -centre, { device: scale.device }));
  let stored: Tensor;
  if (packs) stored = packNibbles(isSigned ? rows.bitwiseAnd(15).bitwiseXor(8).to('uint8') : rows);
  else stored = centre === 0 ? castTo(rows, 'int8') : centred(rows);
  return { levels: stored, blockSize, scales: byBlock(scale), shifts: shifts && byBlock(shifts) };
}
