// The layers that `nn.quantize` makes for 'w8a8' and 'w4a8'. Their operands: the input, the weight's levels as
// [outputs, whole blocks], a scale for each block as [outputs, blocks], one more for each output, and an optional bias.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape, formatType } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { sameItems } from '../support/collections.js';
import { isFloat, widened } from '../support/dtype.js';
import { blockProduct, blocksIn, levelFormats, maxIntegerTaps, storedBlockLength } from './block-product.js';
import type { BlockProductAttrs, LevelFormat } from './block-product.js';
import { toChannelsFirst, toChannelsLast } from './channels.js';
import { composite } from './composite.js';
import { fixedShape, slidSizes } from './convolution.js';
import type { PaddedWindow } from './convolution.js';
import { checkHasPixels, checkIsImage, perAxis, slidLengths, windowAttrs } from './window.js';

export interface BlockLinearAttrs {
  readonly format: LevelFormat;
  /** What the weight was made for. Its whole blocks do not show that. */
  readonly inputs: number;
}

export type BlockConvolutionAttrs = BlockLinearAttrs & PaddedWindow;

/** Returns the number of outputs. */
function checkOperands(
  op: string,
  [input, levels, multipliers, ...vectors]: readonly TensorType[],
  { format, inputs }: BlockLinearAttrs,
  dim: number,
  taps = 1,
): number {
  if (widened(input.dtype) !== 'float32')
    throw new TypeError(`${op}: a quantised layer takes float32 or a 16-bit float, not ${input.dtype}`);
  if (!assumeEqual(input.shape.at(dim) ?? -1, inputs))
    throw new RangeError(`${op}: an input of ${formatShape(input.shape)} does not fit a weight for ${inputs} inputs`);
  const [outputs] = fixedShape(levels);
  const blocks = blocksIn(inputs) * taps;
  const has = (operand: TensorType, shape: readonly number[], dtypeFits: boolean): void => {
    if (dtypeFits && sameItems(fixedShape(operand), shape)) return;
    throw new TypeError(`${op}: ${formatType(operand)} is no part of an ${format} weight of [${outputs}, ${inputs}]`);
  };
  has(levels, [outputs, blocks * storedBlockLength(format)], levels.dtype === (format === 'int8' ? 'int8' : 'uint8'));
  has(multipliers, [outputs, blocks], multipliers.dtype === 'int8' || multipliers.dtype === 'float32');
  for (const vector of vectors) has(vector, [outputs], isFloat(vector.dtype));
  return outputs;
}

/** Of layers that share their input, side by side, in float32. Each has the operands after the input. */
export function blockSums(
  input: Node,
  layers: readonly (readonly Node[])[],
  attrs: BlockProductAttrs,
  lengths: Shape = [],
): Node {
  const all = (position: number): Node[] => layers.map((operands) => operands[position]);
  const joined = (position: number): Node =>
    build.cat(
      all(position).map((vector) => build.cast(vector, 'float32')),
      0,
    );
  const operands = [build.cast(input, 'float32'), ...[...all(0), ...all(1)].map(build.transpose)];
  const scaled = build.mul(makeNode(blockProduct, operands, attrs, lengths), joined(2));
  return layers[0].length > 3 ? build.add(scaled, joined(3)) : scaled;
}

export const blockLinear = composite<BlockLinearAttrs>(
  'linear.blocks',
  (operands, attrs, _, op) => {
    const [{ shape, dtype }] = operands;
    const outputs = checkOperands(op, operands, attrs, -1);
    return { shape: shape.with(-1, outputs), dtype };
  },
  ([input, ...weight], { attrs: { format }, shape, dtype }) =>
    build.cast(build.reshape(blockSums(build.asMatrix(input), [weight], { format }), shape), dtype),
);

const layerAttrs = { format: is.oneOf(levelFormats), inputs: is.positive };

storable(blockLinear, { operands: 'ttttt?', attrs: layerAttrs });

/** Sizes: the result's height and width. */
const blockConv2d = composite<BlockConvolutionAttrs>(
  'conv2d.blocks',
  (operands, attrs, sizes, op) => {
    const [{ shape, dtype }] = operands;
    const outputs = checkOperands(op, operands, attrs, 1, product(attrs.taps));
    return { shape: [shape[0], outputs, ...slidLengths(attrs, shape.slice(2), sizes, attrs.paddingAfter)], dtype };
  },
  ([input, ...weight], { attrs: { format, taps, stride, padding, dilation }, shape, dtype }) => {
    const window = { taps, stride, padding, dilation };
    const sums = blockSums(toChannelsLast(input), [weight], { format, window }, shape.slice(2));
    return toChannelsFirst(build.cast(sums, dtype));
  },
);

export const blockConvolutionRule = sizeRule<BlockConvolutionAttrs>(
  'conv2d.blocks',
  {
    operands: 'ttttt?',
    attrs: { ...layerAttrs, ...windowAttrs, paddingAfter: perAxis(0) },
    check([input], { taps }, _, op) {
      checkIsImage(op, input);
      if (product(taps) > maxIntegerTaps)
        throw new RangeError(`${op}: a kernel of ${product(taps)} positions is over the limit of ${maxIntegerTaps}`);
    },
  },
  (operands, [{ shape }], attrs, _, op) => {
    const given = shape.map(hintOf);
    if (given[0] !== 0) checkHasPixels(op, given);
    return { op: blockConv2d, operands, attrs, sizes: slidSizes(op, shape, attrs) };
  },
);
