// A sample is a weighted sum of a few pixels. Which pixels, and their weights, are worked out once for all channels.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { pointwise } from '../ir/pointwise.js';
import { formatShape } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { minus, product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeEqual } from '../ir/symbols.js';
import { checkSameDType, floatComposite } from './composite.js';

export const sampleModes = ['bilinear', 'nearest', 'bicubic'] as const;
export const samplePaddings = ['zeros', 'border', 'reflection'] as const;

export interface GridAttrs {
  readonly mode: (typeof sampleModes)[number];
  readonly paddingMode: (typeof samplePaddings)[number];
  readonly alignCorners: boolean;
}

/** From -1 and 1 to the centres of the outermost pixels, or to their outer edges. */
function inPixels(coordinate: Node, length: Size, alignCorners: boolean): Node {
  const half = build.div(build.count(alignCorners ? minus(length, 1) : length, coordinate.dtype), 2);
  const scaled = build.mul(build.add(coordinate, 1), half);
  return alignCorners ? scaled : build.sub(scaled, 0.5);
}

/** A NaN becomes 0. */
function clamped(position: Node, length: Size): Node {
  return build.minimum(build.where(build.lt(0, position), position, 0), build.count(minus(length, 1), position.dtype));
}

function reflected(position: Node, length: Size, alignCorners: boolean): Node {
  const margin = alignCorners ? 0 : 0.5;
  const period = build.count(times(alignCorners ? minus(length, 1) : length, 2), position.dtype);
  const distance = build.abs(build.add(position, margin));
  const rest = build.sub(distance, build.mul(build.floor(build.div(distance, period)), period));
  return build.sub(build.minimum(rest, build.sub(period, rest)), margin);
}

function padded(position: Node, length: Size, { paddingMode, alignCorners }: GridAttrs): Node {
  if (paddingMode === 'zeros') return position;
  return clamped(paddingMode === 'border' ? position : reflected(position, length, alignCorners), length);
}

/** Keys' cubic with a = -0.75, for the four pixels around a point that is `past` the second. */
function cubicWeights(past: Node): Node[] {
  const horner = (x: Node, first: number, ...rest: number[]): Node =>
    rest.reduce((sum, coefficient) => build.add(build.mul(sum, x), coefficient), build.scalar(first, x.dtype));
  const near = (x: Node): Node => horner(x, 1.25, -2.25, 0, 1);
  const far = (x: Node): Node => horner(x, -0.75, 3.75, -6, 3);
  return [far(build.add(past, 1)), near(past), near(build.sub(1, past)), far(build.sub(2, past))];
}

/** A pixel along one axis. A lone one has no weight. */
interface Tap {
  readonly position: Node;
  readonly weight?: Node;
}

function tapsAlong(coordinate: Node, length: Size, attrs: GridAttrs): Tap[] {
  const { mode } = attrs;
  const exact = inPixels(coordinate, length, attrs.alignCorners);
  // The cubic pads each of its pixels, and the others the point itself.
  const point = mode === 'bicubic' ? exact : padded(exact, length, attrs);
  if (mode === 'nearest') return [{ position: makeNode(pointwise.round, [point], undefined) }];
  const before = build.floor(point);
  const past = build.sub(point, before);
  if (mode === 'bicubic')
    return cubicWeights(past).map((weight, at) => ({
      position: padded(build.add(before, at - 1), length, attrs),
      weight,
    }));
  return [
    { position: before, weight: build.sub(1, past) },
    { position: build.add(before, 1), weight: past },
  ];
}

/** Operands: the input as [batch, channels, ...axes], and the grid as [batch, ...points, axes], with the last axis first. */
export const gridSample = floatComposite<GridAttrs>(
  'gridSample',
  ([input, grid], { mode }, _, op) => {
    const { shape, dtype } = input;
    const axes = shape.length - 2;
    checkSameDType(op, input, grid);
    if (axes !== 2 && (axes !== 3 || mode === 'bicubic'))
      throw new RangeError(
        `${op}: mode "${mode}" takes ${mode === 'bicubic' ? 4 : '4 or 5'} dimensions, not ${formatShape(shape)}`,
      );
    if (
      grid.shape.length !== shape.length ||
      !assumeEqual(grid.shape[0], shape[0]) ||
      !assumeEqual(grid.shape[axes + 1], axes)
    )
      throw new RangeError(
        `${op}: a grid of ${formatShape(grid.shape)} does not fit an input of ${formatShape(shape)}`,
      );
    return { shape: [shape[0], shape[1], ...grid.shape.slice(1, -1)], dtype };
  },
  ([input, grid], { attrs, shape }) => {
    const [batch, channels, ...lengths] = input.shape;
    const count = product(shape.slice(2));
    const pixels = build.reshape(input, [batch, channels, product(lengths)]);
    const points = build.reshape(grid, [batch, 1, count, lengths.length]);
    const taps = lengths.map((length, axis) => {
      const coordinate = build.reshape(build.slice(points, 3, lengths.length - 1 - axis, 1), [batch, 1, count]);
      return tapsAlong(coordinate, length, attrs).map(({ position, weight }) => {
        const nearest = clamped(position, length);
        // Clamped again, since a float32 rounds the last position of a very long axis up.
        const index = build.minimum(build.cast(nearest, 'int64'), build.count(minus(length, 1), 'int64'));
        return { index, weight, isInside: build.eq(nearest, position) };
      });
    });
    /** Over this axis and the later ones, given the pixel along the earlier ones. */
    const sample = (axis: number, outer?: { index: Node; isInside: Node }): Node =>
      taps[axis]
        .map((tap) => {
          const index = outer
            ? build.add(build.mul(outer.index, build.count(lengths[axis], 'int64')), tap.index)
            : tap.index;
          const isInside = outer ? build.and(outer.isInside, tap.isInside) : tap.isInside;
          const value =
            axis < lengths.length - 1
              ? sample(axis + 1, { index, isInside })
              : build.where(
                  isInside,
                  build.gather(pixels, 2, build.expand(index, [batch, channels, count]), 'gather'),
                  0,
                );
          return tap.weight ? build.mul(value, tap.weight) : value;
        })
        .reduce((sum, term) => build.add(sum, term));
    return build.reshape(sample(0), shape);
  },
);

export function checkSampled({ shape }: TensorType<number>): void {
  if (shape.includes(0, 2)) throw new RangeError(`gridSample: an input of ${formatShape(shape)} has no pixels`);
}

storable(gridSample, {
  operands: 'tt',
  attrs: { mode: is.oneOf(sampleModes), paddingMode: is.oneOf(samplePaddings), alignCorners: is.flag },
  check: ([input]) => checkSampled(input),
});
