// Layers whose weights are in blocks of 8 or 4 bits, and whose input is rounded to 8 bits.
import { quantizeOnHost } from '../execute/quantize.js';
import { blockConvolutionRule, blockLinear as linearOp } from '../ops/block-layers.js';
import type { BlockLinearAttrs } from '../ops/block-layers.js';
import { unevenNibbles } from '../ops/block-product.js';
import type { LevelFormat } from '../ops/block-product.js';
import { apply, applyRule, checkTensor } from './apply.js';
import { withBatch } from './functions/spatial/axes.js';
import { imageWindowOf, windowOf } from './functions/spatial/window.js';
import type { WindowOptions } from './functions/spatial/window.js';
import { Tensor } from './tensor.js';

export { blockLength, maxIntegerTaps } from '../ops/block-product.js';
export type { LevelFormat };

/** Stands for `levels` times its block's multiplier times its row's scale. */
export interface BlockWeight {
  readonly levels: Tensor;
  readonly multipliers: Tensor;
  readonly scales: Tensor;
}

/** Of `[outputs, inputs, ...taps]`, in float32 or a 16-bit float. */
export function roundToBlocks(weight: Tensor, format: Exclude<LevelFormat, 'int4'>): BlockWeight {
  const [outputs, inputs] = weight.shape;
  const rows = weight.to('cpu').reshape([outputs, inputs, -1]).transpose(1, 2);
  const nibbles = format === 'int8' ? [] : unevenNibbles;
  const [levels, multipliers, scales] = quantizeOnHost(rows.materialise('eagerUse'), nibbles).map((view) => {
    const part = new Tensor({ shape: view.shape, dtype: view.dtype }, 'cpu', view);
    return weight.device === 'cpu' ? part : part.to(weight.device);
  });
  return { levels, multipliers, scales };
}

function operandsOf(input: Tensor, { levels, multipliers, scales }: BlockWeight, bias: Tensor | undefined): Tensor[] {
  return bias === undefined ? [input, levels, multipliers, scales] : [input, levels, multipliers, scales, bias];
}

export function blockLinear(
  input: Tensor,
  weight: BlockWeight,
  bias: Tensor | undefined,
  attrs: BlockLinearAttrs,
): Tensor {
  return apply(linearOp, operandsOf(checkTensor('linear', input), weight, bias), attrs);
}

/** Over as many axes as there are `taps`, which are one or two. */
export function blockConvolution(
  input: Tensor,
  weight: BlockWeight,
  bias: Tensor | undefined,
  { format, inputs, taps }: BlockLinearAttrs & { readonly taps: readonly number[] },
  options: WindowOptions,
): Tensor {
  const [op, isRow] = [`conv${taps.length}d`, taps.length === 1];
  const attrs = { format, inputs, ...imageWindowOf(op, windowOf(op, taps, options)) };
  return withBatch(op, input, taps.length, (batched) => {
    // The op would speak of the image that a row has become.
    const [, channels] = batched.type.shape;
    if (channels !== inputs)
      throw new RangeError(`${op}: the weight takes ${inputs} channels, and the input has ${channels}`);
    const operands = operandsOf(isRow ? batched.unsqueeze(2) : batched, weight, bias);
    const result = applyRule(blockConvolutionRule, operands, attrs, [], op);
    return isRow ? result.squeeze(2) : result;
  });
}
