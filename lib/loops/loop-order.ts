// Chooses a kernel's loops by what one point costs in each order.
import type { Node } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { atomsOf, product, splitMultiple } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { range } from '../support/collections.js';
import { accessOf, transposedStride } from './access.js';
import type { Body } from './body.js';
import { plainLoops, swappedLoops, tiledLoops, vectorAxisOf } from './loops.js';
import type { Loops } from './loops.js';
import { axes, Division } from './position.js';
import type { Axis, Position } from './position.js';
import { costOf, valuesUnder } from './value.js';

/** In simple operations on one vector. The last two are paid once for each row. */
const costs = { scattered: 16, transposed: 4, division: 2, newRow: 4, acrossLanes: 8 };

/** Between the narrowest vector and the widest. */
const typicalLanes = 8;

/** Bounds the orders that are tried, each of which lowers the kernel again. */
const maxTiledRank = 6;

/** Lowers the kernel over other loops, if its stages allow that. */
type Lowering = (loops: Loops) => Body | undefined;

/** A size that may change is taken to be long, whatever it is now. */
function expectedLength(size: Size): number {
  return typeof size === 'number' ? size : Math.max(hintOf(size), 64);
}

function divisionsAlong(axis: Axis, position: Position): Division[] {
  return atomsOf(position).filter(
    (atom): atom is Division => atom instanceof Division && (atom.axes & axes[axis]) !== 0,
  );
}

interface Estimate {
  readonly body: Body;
  /** For one point. */
  readonly cost: number;
  readonly scatters: boolean;
  readonly divisors: readonly Size[];
}

function estimate(body: Body): Estimate {
  const { domain, tiled } = body.loops;
  const axis = vectorAxisOf(domain);
  const values = valuesUnder(body.stores.map((store) => store.value));
  const divisors: Size[] = [];
  let [perVector, perRow, scatters] = [0, costs.newRow, false];
  for (const item of [...body.stores, ...values]) {
    const isValue = 'kind' in item;
    if (isValue && item.kind === 'reduce' && axis === 'reduced') perRow += costs.acrossLanes;
    perVector += isValue ? costOf(item) : 1;
    if (!('position' in item)) continue;
    for (const { divisor } of divisionsAlong(axis, item.position)) divisors.push(divisor);
    if (accessOf(item.position, axis, true) !== 'scattered') continue;
    const inTile = tiled && isValue && item.kind === 'load' && transposedStride(item.position) !== undefined;
    perVector += inTile
      ? costs.transposed * Math.max(1, typicalLanes / expectedLength(domain.reduced))
      : costs.scattered;
    scatters ||= !inTile;
  }
  perVector += divisors.length * costs.division;
  const length = expectedLength(domain[axis]);
  return { body, cost: (perVector * Math.ceil(length / typicalLanes) + perRow) / length, scatters, divisors };
}

function cheapest(start: Estimate, candidates: readonly Loops[], lower: Lowering): Estimate {
  return candidates.reduce((best, loops) => {
    const body = lower(loops);
    const other = body && estimate(body);
    return other !== undefined && other.cost < best.cost ? other : best;
  }, start);
}

function cutsOf(total: Size, lengths: readonly Size[]): Loops[] {
  return [...new Map(lengths.map((length) => [length.toString(), length])).values()].flatMap((inner) => {
    const { quotient: outer, rest } = splitMultiple(total, inner);
    return rest === 0 && outer !== 1 ? [plainLoops({ outer, reduced: 1, inner })] : [];
  });
}

/** The middle loop is one dimension, or all from it up to the inner loop. */
function tilingsOf(shape: Shape): Loops[] {
  if (shape.length > maxTiledRank) return [];
  return range(shape.length - 1, 1).flatMap((cut) =>
    range(cut).flatMap((first) => [...new Set([first + 1, cut])].map((end) => tiledLoops(shape, first, end, cut))),
  );
}

/** Cuts a flat loop where that makes the most accesses contiguous and free of divisions, or else tiles it. */
export function orderPointwise(flat: Body, first: Node, lower: Lowering): Body {
  const start = estimate(flat);
  if (start.divisors.length === 0 && !start.scatters) return flat;
  const lengths = [...first.shape.map((_, dim) => product(first.shape.slice(dim))), ...start.divisors];
  const best = cheapest(start, cutsOf(flat.loops.domain.inner, lengths), lower);
  if (!best.scatters) return best.body;
  // A transpose that is flattened shows its dimensions only under the reshape.
  const { shape } = first.kind === 'reshape' ? first.inputs[0] : first;
  return cheapest(best, tilingsOf(shape.filter((size) => size !== 1)), lower).body;
}

/** The lanes lie along the rows that are reduced, or across them. */
export function orderReduction(plain: Body, lower: Lowering): Body {
  const { domain } = plain.loops;
  const start = estimate(plain);
  const isShort = expectedLength(domain[vectorAxisOf(domain)]) < typicalLanes;
  return start.scatters || isShort ? cheapest(start, [swappedLoops(domain)], lower).body : plain;
}
