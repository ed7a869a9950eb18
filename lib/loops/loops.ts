// The ways to walk a kernel's points.
import type { Shape } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { range } from '../support/collections.js';
import type { Domain } from './domain.js';
import { loopPosition, reshapePositions } from './position.js';
import type { Axis, Position } from './position.js';

export interface Loops {
  readonly domain: Domain;
  /** The shape of the points. Where there are reductions, it has three sizes, and they run over the second. */
  readonly extents: Shape;
  /** Where the loops are in that shape. */
  readonly point: readonly Position[];
  /** The middle loop is no reduction: it and the inner one are walked in square tiles, for a transposed operand. */
  readonly tiled: boolean;
}

/** The loop that lies along the lanes. */
export function vectorAxisOf({ inner, reduced }: Domain): Axis {
  return inner === 1 && reduced !== 1 ? 'reduced' : 'inner';
}

export function plainLoops(domain: Domain): Loops {
  const order = ['outer', 'reduced', 'inner'] as const;
  return {
    domain,
    extents: order.map((axis) => domain[axis]),
    point: order.map((axis) => loopPosition(axis, domain[axis])),
    tiled: false,
  };
}

/** The same points, with the lanes along what is otherwise the outer loop. */
export function swappedLoops({ outer, reduced, inner }: Domain): Loops {
  const loops = plainLoops({ outer: inner, reduced, inner: outer });
  return { ...loops, extents: loops.extents.toReversed(), point: loops.point.toReversed() };
}

/** The inner loop takes the dimensions from `cut` on, the middle one those from `first` to `end`, and the outer the rest. */
export function tiledLoops(shape: Shape, first: number, end: number, cut: number): Loops {
  const sections = [
    range(cut).filter((dim) => dim < first || dim >= end),
    range(end - first, first),
    range(shape.length - cut, cut),
  ];
  const [outer, reduced, inner] = sections.map((dims) => product(dims.map((dim) => shape[dim])));
  const loops = plainLoops({ outer, reduced, inner });
  return { domain: loops.domain, extents: shape, point: spreadOver(loops, sections, shape), tiled: true };
}

/** Positions in a shape, where each of the loops' three extents covers one section of its dimensions. */
export function spreadOver(
  { extents, point }: Loops,
  sections: readonly (readonly number[])[],
  shape: Shape,
): Position[] {
  const positions: Position[] = shape.map(() => 0);
  sections.forEach((dims, axis) => {
    const within = reshapePositions(
      [point[axis]],
      [extents[axis]],
      dims.map((dim) => shape[dim]),
    );
    dims.forEach((dim, at) => (positions[dim] = within[at]));
  });
  return positions;
}
