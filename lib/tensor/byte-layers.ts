// The layers of quantised ONNX files that no public function stands for. lib/ops describes their operands.
import { byteConvolutionRule, byteLinear as byteLinearOp } from '../ops/byte-layers.js';
import { checkWeight } from '../ops/convolution.js';
import type { PaddedWindow } from '../ops/convolution.js';
import { nibbleLinear as nibbleLinearOp } from '../ops/quantized.js';
import { apply, applyRule } from './apply.js';
import { checkPerAxis } from './functions/spatial/axes.js';
import { imageWindowOf, windowOf } from './functions/spatial/window.js';
import type { Tensor } from './tensor.js';

export { nibbleRun } from '../ops/quantized.js';

export interface Bytes {
  readonly levels: Tensor;
  readonly scale: Tensor;
  readonly zeroPoint: Tensor;
}

export function byteLinear({ levels, zeroPoint, scale }: Bytes, weight: Tensor, scales: Tensor, bias?: Tensor): Tensor {
  return apply(byteLinearOp, [levels, weight, scales, zeroPoint, scale, ...(bias ? [bias] : [])], undefined);
}

export function nibbleLinear(input: Tensor, weight: Tensor, scales: Tensor): Tensor {
  return apply(nibbleLinearOp, [input, weight, scales], undefined);
}

/** Over one axis or two. The zero points are the input's, and perhaps the weight's. */
export function byteConvolution(
  input: Tensor,
  weight: Tensor,
  zeroPoints: readonly Tensor[],
  { taps, paddingAfter, ...options }: PaddedWindow,
  groups: number,
): Tensor {
  const [op, isRow] = [`conv${taps.length}d`, taps.length === 1];
  checkWeight(op, weight.shape, taps.length, groups);
  const after = checkPerAxis(op, 'padding', paddingAfter, taps.length, 0);
  const attrs = { ...imageWindowOf(op, { ...windowOf(op, taps, options), paddingAfter: after }), groups };
  const operands = [input, weight].map((each) => (isRow ? each.unsqueeze(2) : each));
  const sums = applyRule(byteConvolutionRule, [...operands, ...zeroPoints], attrs, [], op);
  return isRow ? sums.squeeze(2) : sums;
}
