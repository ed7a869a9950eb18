import * as build from '../ir/build.js';
import { maxOf } from '../ir/derived.js';
import type { Node } from '../ir/node.js';
import { formatShape, hintsOf } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, sizeRule } from '../ir/signature.js';
import { minus, plus, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeLess } from '../ir/symbols.js';
import { inStoredOrder } from './channels.js';
import { composite } from './composite.js';

/** The elements at a vector of positions along `dim`. */
export function takeAlong(source: Node, dim: number, positions: Node): Node {
  const [length] = positions.shape;
  const alongDim = build.reshape(
    positions,
    source.shape.map((_, other) => (other === dim ? length : 1)),
  );
  return build.gather(source, dim, build.expand(alongDim, source.shape.with(dim, length)), 'indexSelect');
}

/** A negative amount crops. */
export function padWith(input: Node, dim: number, before: Size, after: Size, value: Node): Node {
  const [start, end] = [before, after].map((amount) => (assumeLess(amount, 0) ? times(amount, -1) : 0));
  const length = minus(minus(input.shape[dim], start), end);
  const kept = start === 0 && end === 0 ? input : build.slice(input, dim, start, length);
  const margin = (amount: Size): Node[] =>
    assumeLess(0, amount) ? [build.expand(value, input.shape.with(dim, amount))] : [];
  const parts = [...margin(before), ...(assumeLess(0, length) ? [kept] : []), ...margin(after)];
  return parts.length === 0 ? kept : build.cat(parts, dim);
}

/** What each amount adds, and then what each crops. A size may become a symbol, and no symbol is negative. */
function sizesOfAmounts(amounts: Shape): Shape {
  return [...amounts.map((amount) => maxOf(amount, 0)), ...amounts.map((amount) => maxOf(minus(0, amount), 0))];
}

/** A pair for each of the last dimensions, from the very last one back. */
function amountsOf(sizes: Shape): Shape {
  const count = sizes.length / 2;
  return sizes.slice(0, count).map((added, at) => minus(added, sizes[count + at]));
}

function paddedType([{ shape, dtype }]: readonly TensorType[], _: unknown, sizes: Shape): TensorType {
  const amounts = amountsOf(sizes);
  const padded = shape.map((size, dim) => {
    const pair = 2 * (shape.length - 1 - dim);
    return pair < amounts.length ? plus(size, plus(amounts[pair], amounts[pair + 1])) : size;
  });
  return { shape: padded, dtype };
}

type PadAlong = (input: Node, dim: number, before: Size, after: Size) => Node;

function padEach(input: Node, { shape, sizes }: { shape: Shape; sizes: Shape }, padAlong: PadAlong): Node {
  if (shape.includes(0)) return build.expand(build.scalar(0, input.dtype), shape);
  const amounts = amountsOf(sizes);
  const padFrom = (source: Node, last: number): Node => {
    let padded = source;
    for (let pair = 0; 2 * pair < amounts.length; pair++) {
      const [before, after] = amounts.slice(2 * pair);
      if (before !== 0 || after !== 0) padded = padAlong(padded, last - pair, before, after);
    }
    return padded;
  };
  const axes = shape.length - 2;
  if (amounts.length > 2 * axes) return padFrom(input, shape.length - 1);
  return inStoredOrder(input, (stored, firstAxis) => padFrom(stored, firstAxis + axes - 1));
}

/** Operands: the input, the value. Sizes: those of the amounts. */
export const constantPad = composite('pad.constant', paddedType, ([input, value], node) =>
  padEach(input, node, (source, dim, before, after) =>
    padWith(source, dim, before, after, build.cast(value, input.dtype)),
  ),
);

export type EdgeMode = 'reflect' | 'replicate' | 'circular';

/** Where each element comes from. */
function sourcesOf(mode: EdgeMode, length: Size, before: Size, after: Size): Node {
  const positions = build.iota(plus(length, plus(before, after)), times(before, -1));
  const at = (size: Size): Node => build.count(size, 'int64');
  const last = at(minus(length, 1));
  if (mode === 'reflect') return build.sub(last, build.abs(build.sub(last, build.abs(positions))));
  if (mode === 'replicate') return build.where(build.lt(last, positions), last, build.maximum(positions, 0));
  // What is left after cropping is what wraps round.
  const [start, end] = [before, after].map((amount) => (assumeLess(amount, 0) ? amount : 0));
  const period = at(plus(length, plus(start, end)));
  const wrapped = build.where(build.lt(last, positions), build.sub(positions, period), positions);
  return build.where(build.lt(positions, 0), build.add(positions, period), wrapped);
}

/** Sizes: those of the amounts. */
export const edgePad = composite<{ mode: EdgeMode }>('pad.edge', paddedType, ([input], node) =>
  padEach(input, node, (source, dim, before, after) =>
    takeAlong(source, dim, sourcesOf(node.attrs.mode, source.shape[dim], before, after)),
  ),
);

export const padModes = ['constant', 'reflect', 'replicate', 'circular'] as const;

type PadMode = (typeof padModes)[number];

function canPad(mode: PadMode, length: number, before: number, after: number): boolean {
  const kept = length + Math.min(before, 0) + Math.min(after, 0);
  if (mode === 'constant') return kept >= 0;
  if (mode === 'circular') return kept >= 0 && Math.max(before, after) <= kept;
  return length > 0 && length + before + after >= 0 && (mode === 'replicate' || Math.max(before, after) < length);
}

function checkAmounts(mode: PadMode, shape: readonly number[], amounts: readonly number[]): void {
  const axes = amounts.length / 2;
  const others = shape.length - axes;
  const fits =
    Number.isInteger(axes) &&
    (mode === 'constant' ? others >= 0 : axes >= 1 && axes <= 3 && (others === 1 || others === 2)) &&
    shape.slice(others).every((length, axis) => {
      const pair = 2 * (axes - 1 - axis);
      return canPad(mode, length, amounts[pair], amounts[pair + 1]);
    });
  if (!fits) throw new RangeError(`pad: mode "${mode}" cannot pad ${formatShape(shape)} by ${formatShape(amounts)}`);
}

/** Operands: the input, and the value if the mode is `'constant'`. Arguments: the amounts. */
export const padRule = sizeRule<{ readonly mode: PadMode }>(
  'pad',
  {
    operands: ({ mode }) => (mode === 'constant' ? 'tn' : 't'),
    attrs: { mode: is.oneOf(padModes) },
    sizes: is.integer,
  },
  (operands, [{ shape }], attrs, amounts) => {
    checkAmounts(attrs.mode, hintsOf(shape), hintsOf(amounts));
    const sizes = sizesOfAmounts(amounts);
    return attrs.mode === 'constant'
      ? { op: constantPad, operands, attrs: undefined, sizes }
      : { op: edgePad, operands, attrs, sizes };
  },
);
