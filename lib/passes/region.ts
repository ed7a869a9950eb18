// A chain of views as strides over the node under it. In this form it is plain whether two views lie side by side,
// however each was spelt.
import * as build from '../ir/build.js';
import { contiguousLayout, viewLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { isViewNode } from '../ir/node.js';
import type { Node, ViewNode } from '../ir/node.js';
import { minus, plus, product, splitMultiple, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeLess, hintOf, knownEqual } from '../ir/symbols.js';
import { range } from '../support/collections.js';

/** The layout counts the base's elements in order, wherever they really are. */
export interface Region extends Layout {
  readonly base: Node;
}

/** Many parts may share one long chain, and each would walk it. */
const maxChain = 12;

function wholeOf(base: Node): Region {
  return { base, ...contiguousLayout(base.shape) };
}

export function regionOf(node: Node): Region {
  const views: ViewNode[] = [];
  let base = node;
  for (; isViewNode(base) && views.length < maxChain; [base] = base.inputs) views.push(base);
  return views.reduceRight((under, view) => {
    const layout = viewLayout(view, under);
    return layout === undefined ? wholeOf(view) : { ...layout, base: under.base };
  }, wholeOf(base));
}

/** The cat of two regions, if it is a region too. Along a stride of 0 it repeats the first. */
export function joinRegions(a: Region, b: Region, dim: number): Region | undefined {
  if (a.base !== b.base || a.shape.length !== b.shape.length) return undefined;
  const gap = minus(b.offset, a.offset);
  const stride = a.shape[dim] !== 1 ? a.strides[dim] : b.shape[dim] !== 1 ? b.strides[dim] : gap;
  if (hintOf(gap) < 0 || !knownEqual(gap, times(stride, a.shape[dim]))) return undefined;
  const strides = a.strides.with(dim, stride);
  const fits = b.shape.every(
    (size, at) =>
      (at === dim || knownEqual(size, a.shape[at])) && (size === 1 || knownEqual(b.strides[at], strides[at])),
  );
  return fits ? { ...a, shape: a.shape.with(dim, plus(a.shape[dim], b.shape[dim])), strides } : undefined;
}

function divideSizes(size: Size, divisor: Size): { quotient: Size; rest: Size } {
  if (typeof size !== 'number' || typeof divisor !== 'number') return splitMultiple(size, divisor);
  return { quotient: Math.floor(size / divisor), rest: size % divisor };
}

/** From the largest stride down. */
function movingDims({ shape, strides }: Region): number[] {
  return range(shape.length)
    .filter((dim) => shape[dim] !== 1 && strides[dim] !== 0)
    .sort((a, b) => hintOf(strides[b]) - hintOf(strides[a]));
}

/** One dimension of the reshaped base, and the slice of it that a region takes. */
interface Cut {
  readonly extent: Size;
  readonly start: Size;
  readonly length: Size;
}

/** Nothing unless each stride is a multiple of the next smaller, so that a reshape shows them. */
function cutsOf({ base, shape, strides, offset }: Region, moving: readonly number[]): Cut[] | undefined {
  const cuts: Cut[] = [];
  let [span, position] = [product(base.shape), offset];
  for (const [stride, length] of [...moving.map((dim) => [strides[dim], shape[dim]]), [1, 1]]) {
    if (hintOf(stride) <= 0) return undefined;
    const [whole, before] = [divideSizes(span, stride), divideSizes(position, stride)];
    const [extent, start] = [whole.quotient, before.quotient];
    if (whole.rest !== 0 || hintOf(start) < 0 || hintOf(plus(start, length)) > hintOf(extent)) return undefined;
    cuts.push({ extent, start, length });
    [span, position] = [stride, before.rest];
  }
  return cuts;
}

/** Adds no guard. */
export function hasView(region: Region): boolean {
  return cutsOf(region, movingDims(region)) !== undefined;
}

/** Views that give the region, if there are any. */
export function viewOf(region: Region): Node | undefined {
  const { base, shape } = region;
  const moving = movingDims(region);
  const cuts = cutsOf(region, moving);
  if (cuts === undefined) return undefined;
  // The bounds hold for this call's sizes. Guards make them hold for every call.
  for (const { extent, start, length } of cuts) {
    assumeLess(start, 0);
    assumeLess(extent, plus(start, length));
  }
  if (cuts[moving.length].extent === 1) cuts.pop();
  const cut = cuts.reduce(
    (node, { extent, start, length }, dim) =>
      knownEqual(length, extent) ? node : build.slice(node, dim, start, length),
    build.reshape(
      base,
      cuts.map(({ extent }) => extent),
    ),
  );
  const ordered = build.permute(
    build.reshape(
      cut,
      moving.map((dim) => shape[dim]),
    ),
    moving.toSorted((a, b) => a - b).map((dim) => moving.indexOf(dim)),
  );
  return build.expand(
    build.reshape(
      ordered,
      shape.map((size, dim) => (moving.includes(dim) ? size : 1)),
    ),
    shape,
  );
}
