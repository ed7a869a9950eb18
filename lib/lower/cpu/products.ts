// The arguments of the cores that take an epilogue: matmuls and convolutions.
import { contiguousLayout, reshapeLayout } from '../../ir/layout.js';
import type { Layout } from '../../ir/layout.js';
import { isOp } from '../../ir/node.js';
import type { Node, NodeWith } from '../../ir/node.js';
import { byteLengthOf, matrixShape } from '../../ir/shape.js';
import { plus, product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { hintOf, knownEqual } from '../../ir/symbols.js';
import { fillsVectors } from '../../loops/access.js';
import { convolution } from '../../ops/convolution.js';
import type { ConvolutionAttrs } from '../../ops/convolution.js';
import { byteMatmul } from '../../ops/integer-matmul.js';
import { scaledMatmul } from '../../ops/quantized.js';
import { constants } from '../../program/abi.js';
import type { CoreCall } from '../../program/arguments.js';
import { placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import type { Effort } from '../../program/program.js';
import { isFloat, widened } from '../../support/dtype.js';
import { maxTensorBytes } from '../../support/limits.js';

function isConcrete(layout: Layout): layout is Layout<number> {
  return [...layout.shape, ...layout.strides, layout.offset].every((size) => typeof size === 'number');
}

/** In elements. A few columns are padded to a whole panel, which for a long vector is many times its size. */
const maxFreePadding = 1 << 18;

/** The packed form of a right operand, if it is a fixed matrix in an input. */
function packedPlace({ allocation: { dtype, input }, ...layout }: Place): Place | undefined {
  const packs = widened(dtype) === 'float32' || dtype === 'int8';
  if (input === undefined || !packs || layout.shape.length !== 2 || !isConcrete(layout)) return undefined;
  const [depth, columns] = layout.shape;
  const shape = [depth, Math.ceil(columns / constants.widestPanel) * constants.widestPanel];
  const padding = product(shape) - product(layout.shape);
  const wasteful = padding > Math.max(product(layout.shape), maxFreePadding);
  if (wasteful || byteLengthOf({ shape, dtype }) > maxTensorBytes) return undefined;
  return placeIn({ dtype, length: product(layout.shape), input, packedFrom: layout }, contiguousLayout(layout.shape));
}

type Product = Exclude<CoreCall, { core: 'attention' }> & Effort;
type Matmul = Extract<Product, { core: 'matmul' }>;

export function matmulCore(left: Place, rights: readonly Place[], isWeight: (right: Place) => boolean): Matmul {
  const packed = rights.flatMap((right) => {
    const place = packedPlace(right);
    return place !== undefined && isWeight(right) ? [place] : [];
  });
  const allPacked = packed.length === rights.length;
  const columns = rights.map(({ shape }) => shape[shape.length - 1]);
  return {
    core: 'matmul',
    args: { left, rights: allPacked ? packed : rights, scales: undefined, packed: allPacked, columns },
    // With few rows, reading the right operands is what takes the time.
    work: rights.reduce<Size>((total, { shape }) => plus(total, product(shape)), 0),
    multiplyAdds: times(product(left.shape), columns.reduce(plus)),
  };
}

function scaledCore([left, right, scales]: readonly Place[]): Product {
  const core = matmulCore(left, [right], () => false);
  return { ...core, args: { ...core.args, scales } };
}

function integerCore([left, right]: readonly Place[], isWeight: (right: Place) => boolean): Product {
  const {
    args: { rights, packed, columns },
    work,
    multiplyAdds,
  } = matmulCore(left, [right], isWeight);
  return { core: 'integerMatmul', args: { left, right: rights[0], packed, columns: columns[0] }, work, multiplyAdds };
}

/** A pointwise convolution of an image whose pixels are the rows of a matrix is a plain matmul. */
function asPixelMatrix({ attrs, shape }: NodeWith<ConvolutionAttrs>, image: Place): Place | undefined {
  const { taps, stride, padding, groups } = attrs;
  const pointwise =
    !attrs.transposed &&
    [...taps, ...stride, groups].every((size) => size === 1) &&
    padding.every((size, axis) => size === 0 && knownEqual(shape[1 + axis], image.shape[1 + axis]));
  const layout =
    pointwise && isFloat(image.allocation.dtype) ? reshapeLayout(image, matrixShape(image.shape)) : undefined;
  return layout?.strides[1] === 1 ? placeIn(image.allocation, layout) : undefined;
}

function convolutionCore(
  node: NodeWith<ConvolutionAttrs>,
  [image, weight]: readonly Place[],
  isWeight: (right: Place) => boolean,
): Product {
  const matrix = asPixelMatrix(node, image);
  if (matrix !== undefined) return matmulCore(matrix, [weight], isWeight);
  const form = packedPlace(weight);
  const packed = form !== undefined && isWeight(weight) ? form : undefined;
  const [, rows, columns, outputs] = node.shape;
  const { taps, stride, padding, dilation, groups, winograd = false, transposed = false } = node.attrs;
  return {
    core: 'convolution',
    args: {
      image,
      weight: packed ?? weight,
      winograd,
      packed: packed !== undefined,
      outputs,
      groups,
      rows,
      columns,
      taps,
      stride,
      padding,
      dilation,
      transposed,
    },
    work: plus(product(weight.shape), product(image.shape)),
    multiplyAdds: times(product(node.shape), weight.shape[0]),
  };
}

/** The same for any node of the kind that takes an epilogue. */
export function productCore(
  node: NodeWith<unknown>,
  placeOf: (input: Node) => Place,
  isWeight: (right: Place) => boolean,
): Product {
  if (isOp(node, convolution)) return convolutionCore(node, node.inputs.map(placeOf), isWeight);
  if (node.op === scaledMatmul) return scaledCore(node.inputs.map(placeOf));
  if (node.op === byteMatmul) return integerCore(node.inputs.map(placeOf), isWeight);
  const [left, ...rights] = node.inputs.map(placeOf);
  return matmulCore(left, rights, isWeight);
}

/** The core cuts its columns at the start of each operand or group, and 64-bit ones in the middle of a vector. */
export function hasAlignedBlocks(node: NodeWith<unknown>): boolean {
  const widths = node.inputs.slice(1).map(({ shape }) => shape[shape.length - 1]);
  if (node.dtype !== 'float32' || !widths.every(fillsVectors)) return false;
  if (!isOp(node, convolution)) return true;
  const { groups, taps } = node.attrs;
  const depthwise =
    node.inputs[0].shape[3] === groups && widths[0] === groups && product(taps) <= constants.maxDepthwiseTaps;
  return depthwise || fillsVectors(hintOf(widths[0]) / groups);
}
