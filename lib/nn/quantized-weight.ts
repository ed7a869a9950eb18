// What a layer holds once `quantize` has converted it, and how it then computes.
import { blockLength, blockLinear } from '../tensor/block-layers.js';
import type { BlockWeight, LevelFormat } from '../tensor/block-layers.js';
import { embedding, quantizedLinear } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';

/** The layer's fields. */
export interface QuantizedFields {
  readonly weight: Tensor;
  /** [outputs] with `multipliers`, and otherwise [outputs, groups]. */
  readonly scales: Tensor;
  readonly multipliers?: Tensor;
}

/** What the fields do not show. */
export interface Rounding {
  /** Of weights in blocks, beside which the input is rounded too. */
  readonly format: LevelFormat;
  readonly inputs: number;
  /** Of a convolution's kernel. */
  readonly taps: readonly number[];
}

export const roundings = new WeakMap<object, Rounding>();

export function blockWeightOf(layer: object): BlockWeight {
  const { weight, scales, multipliers } = layer as Required<QuantizedFields>;
  return { levels: weight, multipliers, scales };
}

export function multiplyQuantized(layer: object, rounding: Rounding, input: Tensor, bias: Tensor | undefined): Tensor {
  const { weight, scales, multipliers } = layer as QuantizedFields;
  if (multipliers === undefined) return quantizedLinear(input, weight, scales, bias);
  return blockLinear(input, blockWeightOf(layer), bias, { format: rounding.format, inputs: rounding.inputs });
}

/** In float32. A table always has 8 bits. */
export function lookUpQuantized(layer: object, { inputs }: Rounding, indices: Tensor): Tensor {
  const { weight, scales, multipliers } = layer as QuantizedFields;
  const factors =
    multipliers === undefined
      ? embedding(indices, scales)
      : embedding(indices, multipliers).mul(embedding(indices, scales.unsqueeze(1)));
  const groupLength = multipliers === undefined ? inputs / scales.size(1) : blockLength;
  const rows = embedding(indices, weight).unflatten(-1, [-1, groupLength]).mul(factors.unsqueeze(-1)).flatten(-2);
  return weight.size(1) === inputs ? rows : rows.narrow(-1, 0, inputs);
}
