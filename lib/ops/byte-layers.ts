// Layers whose input is bytes with one zero point, and whose weight is bytes too, as quantised ONNX files have them.
// Their sums are exact.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape, formatType, hintsOf } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeEqual } from '../ir/symbols.js';
import { range, sameItems } from '../support/collections.js';
import { isByte } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { blockLength, blocksIn, maxIntegerTaps, paddedToBlocks } from './block-product.js';
import { toChannelsFirst, toChannelsLast } from './channels.js';
import { composite } from './composite.js';
import { checkOperands, checkStoredWeight, checkTaps, convolve, fixedShape, slidSizes } from './convolution.js';
import type { Conv2dAttrs } from './convolution.js';
import { byteProduct, shiftedTo } from './integer-matmul.js';
import { perAxis, slidLengths, windowAttrs } from './window.js';
import type { Window } from './window.js';

function checkType(op: string, name: string, given: TensorType | undefined, dtype: DType, shape: number[]): void {
  if (given !== undefined && (given.dtype !== dtype || !sameItems(fixedShape(given), shape)))
    throw new TypeError(`${op}: ${name} must be ${formatType({ shape, dtype })}, not ${formatType(given)}`);
}

function checkBytes(op: string, name: string, { dtype }: TensorType): void {
  if (!isByte(dtype)) throw new TypeError(`${op}: ${name} must be uint8 or int8, not ${dtype}`);
}

/** Of layers that share their input, its zero point and its scale, side by side. Each has the operands after the input. */
export function byteSums(rows: Node, layers: readonly (readonly Node[])[]): Node {
  const [[, , zeroPoint, scale, bias]] = layers;
  const all = (position: number): Node[] => layers.map((operands) => operands[position]);
  const operands = [shiftedTo(rows, 'uint8'), ...all(0).map(build.transpose), shiftedTo(zeroPoint, 'uint8')];
  const sums = build.cast(makeNode(byteProduct, operands, {}), 'float32');
  const scaled = build.mul(sums, build.mul(scale, build.cat(all(1), 0)));
  return bias === undefined ? scaled : build.add(scaled, build.cat(all(4), 0));
}

/**
 * Gives float32. Operands: the input, an int8 weight of [outputs, inputs], a scale for each output, the input's zero
 * point and its scale, and an optional bias.
 */
export const byteLinear = composite(
  'linear.bytes',
  ([input, weight, scales, zeroPoint, scale, bias], _, __, op) => {
    checkBytes(op, 'the input', input);
    const [outputs = 0, inputs = 0] = fixedShape(weight);
    checkType(op, 'the weight', weight, 'int8', [outputs, inputs]);
    if (!assumeEqual(input.shape.at(-1) ?? -1, inputs))
      throw new RangeError(`${op}: an input of ${formatShape(input.shape)} does not fit a weight for ${inputs} inputs`);
    checkType(op, "the weight's scales", scales, 'float32', [outputs]);
    checkType(op, "the input's zero point", zeroPoint, input.dtype, []);
    checkType(op, "the input's scale", scale, 'float32', []);
    checkType(op, 'the bias', bias, 'float32', [outputs]);
    return { shape: input.shape.with(-1, outputs), dtype: 'float32' };
  },
  ([input, ...layer], { shape }) => build.reshape(byteSums(build.asMatrix(input), [layer]), shape),
);

storable(byteLinear, { operands: 'tttttt?' });

/** A channels-last image of uint8 under a window, and the height and width of the result. */
interface Slid {
  readonly image: Node;
  readonly zeroPoint: Node;
  readonly window: Window;
  readonly lengths: Shape;
}

/** `weight` is int8 [outputs, channels, height, width]. */
function windowSums({ image, zeroPoint, window, lengths }: Slid, weight: Node): Node {
  const [outputs, channels, ...taps] = hintsOf(weight.shape);
  const [count, blocks] = [product(taps), blocksIn(channels)];
  const byTap = paddedToBlocks(build.transpose(build.reshape(weight, [outputs, channels, count])));
  const ordered = build.permute(build.reshape(byTap, [outputs, count, blocks, blockLength]), [0, 2, 1, 3]);
  const matrix = build.reshape(ordered, [outputs, blocks * count * blockLength]);
  return makeNode(byteProduct, [image, build.transpose(matrix), zeroPoint], { window }, lengths);
}

function groupSums(slid: Slid, weight: Node, groups: number): Node {
  const [outputs, channels] = hintsOf(weight.shape);
  const parts = range(groups).map((group) =>
    windowSums(
      { ...slid, image: build.slice(slid.image, 3, group * channels, channels) },
      build.slice(weight, 0, (group * outputs) / groups, outputs / groups),
    ),
  );
  return build.cat(parts, 3);
}

/** Bytes multiply about three times as fast as floats, so a block has to be a third full. */
const minBlockFill = Math.ceil(blockLength / 3);

/** Each is a launch of its own. */
const maxIntegerGroups = 64;

function convolveBytes(
  [input, weight, zeroPoint, weightZeroPoints]: readonly Node[],
  attrs: Conv2dAttrs,
  lengths: Shape,
): Node {
  const { taps, stride, padding, dilation, groups } = attrs;
  const [outputs, channels] = hintsOf(weight.shape);
  const window = { taps, stride, padding, dilation };
  const image = toChannelsLast(input);

  const inFloats = (dtype: DType): Node => {
    const [pixels, levels] = [image, weight].map((bytes) => build.cast(bytes, dtype));
    const zeros = weightZeroPoints && build.reshape(build.cast(weightZeroPoints, dtype), [outputs, 1, 1, 1]);
    const centred = build.sub(pixels, build.cast(zeroPoint, dtype));
    const sums = convolve(centred, zeros ? build.sub(levels, zeros) : levels, { ...window, groups }, lengths);
    return build.cast(dtype === 'float64' ? build.cast(sums, 'int64') : sums, 'int32');
  };
  const inIntegers = (sumsOf: (slid: Slid, levels: Node) => Node): Node => {
    const slid = { image: shiftedTo(image, 'uint8'), zeroPoint: shiftedTo(zeroPoint, 'uint8'), window, lengths };
    const sums = sumsOf(slid, shiftedTo(weight, 'int8'));
    if (weightZeroPoints === undefined && weight.dtype === 'int8') return sums;
    // A weight's zero point is taken off afterwards, times the sum of the pixels under the window.
    const zeros = build.cast(shiftedTo(weightZeroPoints ?? build.filled(0, 'uint8', [outputs]), 'int8'), 'int32');
    const totals = sumsOf(slid, build.filled(1, 'int8', [groups, channels, ...taps]));
    const split = build.reshape(totals, [...totals.shape, 1]);
    const excess = build.mul(split, build.reshape(build.neg(zeros), [groups, outputs / groups]));
    return build.add(build.reshape(excess, sums.shape), sums);
  };

  const fitsCore = product(taps) <= maxIntegerTaps;
  if (fitsCore && groups === 1 && channels >= minBlockFill) return inIntegers(windowSums);
  const largestLevel = weightZeroPoints === undefined && weight.dtype === 'int8' ? 128 : 255;
  if (channels * product(taps) * 255 * largestLevel <= 2 ** 24) return inFloats('float32');
  if (fitsCore && groups <= maxIntegerGroups) return inIntegers((slid, levels) => groupSums(slid, levels, groups));
  return inFloats('float64');
}

/**
 * Gives int32. Operands: the input, the weight, the input's zero point, which also pads it, and optionally a zero point
 * for each output's weights. Sizes: the result's height and width.
 */
const byteConv2d = composite<Conv2dAttrs>(
  'conv2d.bytes',
  ([input, weight, zeroPoint, weightZeroPoints], attrs, sizes, op) => {
    checkBytes(op, 'the input', input);
    checkBytes(op, 'the weight', weight);
    const [outputs, groupChannels] = fixedShape(weight);
    assumeEqual(input.shape[1], groupChannels * attrs.groups);
    checkType(op, "the input's zero point", zeroPoint, input.dtype, []);
    checkType(op, "the weight's zero points", weightZeroPoints, weight.dtype, [outputs]);
    const lengths = slidLengths(attrs, input.shape.slice(2), sizes, attrs.paddingAfter);
    return { shape: [input.shape[0], outputs, ...lengths], dtype: 'int32' };
  },
  (operands, { attrs, shape }) =>
    operands[0].shape.includes(0)
      ? build.filled(0, 'int32', shape)
      : toChannelsFirst(convolveBytes(operands, attrs, shape.slice(2))),
);

export const byteConvolutionRule = sizeRule<Conv2dAttrs>(
  'conv2d.bytes',
  {
    operands: 'tttt?',
    attrs: { ...windowAttrs, paddingAfter: perAxis(0), groups: is.positive },
    check(inputs, attrs, _, op) {
      checkStoredWeight(op, inputs, attrs);
      checkTaps(op, attrs.taps);
    },
  },
  (operands, [input, weight], attrs, _, op) => {
    if (weight.shape.length !== 4)
      throw new RangeError(`${op}: the weight must have 4 dimensions, not ${formatShape(weight.shape)}`);
    const [outputs, channels] = hintsOf(weight.shape);
    const types = [input, { shape: weight.shape, dtype: input.dtype }];
    checkOperands(op, hintsOf(input.shape), types, channels * attrs.groups, outputs);
    return { op: byteConv2d, operands, attrs, sizes: slidSizes(op, input.shape, attrs) };
  },
);
