// A split is a set of slices, and a stack is a cat. Slices cost nothing and a cat is a copy, so these rewrites are after
// fewer and smaller cats. They match primitives alone, so it is all the same whether a user or a pass made the nodes.
import * as build from '../ir/build.js';
import { useCounts } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import type { Node, NodeOf } from '../ir/node.js';
import { byteLengthOf, elementsOf } from '../ir/shape.js';
import { minus, plus, product, splitMultiple } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { hintOf, knownEqual } from '../ir/symbols.js';
import { firstWhere, getOrAdd } from '../support/collections.js';
import type { Pass } from './pass.js';
import { joinRegions, regionOf, viewOf } from './region.js';
import type { Region } from './region.js';

/** A cat that grows by one part at a time would otherwise have its list of parts copied at every step. */
const maxMergedParts = 64;

/** The reshape costs its reader a division. A cat of fewer parts has little code, and is no slower. */
const minStackedParts = 3;

/** Through the reshape, a reduction would read lane by lane unless each part's rows are whole vectors. */
const widestVector = 16;

/** Past this, a launch costs less than reading the parts apart in each walk of a reduction. */
const maxStackedBytes = 64 << 10;

const hasCat = (graph: Graph): boolean => graph.nodes.some((node) => node.kind === 'cat');
const isEmpty = (node: Node): boolean => elementsOf(node) === 0;

/** A cat of cats along the same dimension is one cat. */
export const mergeCats: Pass = {
  name: 'merge-cats',
  rewriterFor(graph) {
    if (!hasCat(graph)) return undefined;
    const uses = useCounts(graph);
    return (node, original) => {
      if (node.kind !== 'cat') return undefined;
      const parts = node.inputs.flatMap((part, at) => {
        const nested = part.kind === 'cat' && part.attrs.dim === node.attrs.dim && part.inputs.length <= maxMergedParts;
        return nested && uses.get(original.inputs[at]) === 1 && uses.has(original) ? part.inputs : [part];
      });
      return parts.length > node.inputs.length || parts.length === 1 ? build.cat(parts, node.attrs.dim) : undefined;
    };
  },
};

/** Parts of one shape that lie evenly apart are a view when stacked, and their cat is a reshape of that. */
function asStackedView({ inputs, shape, attrs: { dim } }: NodeOf<'cat'>): Node | undefined {
  if (splitMultiple(product(inputs[0].shape.slice(dim)), widestVector).rest !== 0) return undefined;
  let stack: Region | undefined;
  for (const part of inputs) {
    if (!knownEqual(part.shape[dim], inputs[0].shape[dim])) return undefined;
    const region = regionOf(part);
    const layer = { ...region, shape: region.shape.toSpliced(dim, 0, 1), strides: region.strides.toSpliced(dim, 0, 0) };
    stack = stack === undefined ? layer : joinRegions(stack, layer, dim);
    if (stack === undefined) return undefined;
  }
  const view = stack && viewOf(stack);
  return view && build.reshape(view, shape);
}

/** In a cat, each run of views that lie side by side in one node becomes one view. If that is all, no cat is left. */
export const cancelSplit: Pass = {
  name: 'cancel-split',
  rewriterFor(graph) {
    if (!hasCat(graph)) return undefined;
    return (node) => {
      if (node.kind !== 'cat' || isEmpty(node)) return undefined;
      const { dim } = node.attrs;
      const runs: { region: Region; parts: Node[] }[] = [];
      for (const part of node.inputs) {
        if (part.shape[dim] === 0) continue;
        const [region, last] = [regionOf(part), runs.at(-1)];
        const joined = last && joinRegions(last.region, region, dim);
        if (last === undefined || joined === undefined) {
          runs.push({ region, parts: [part] });
        } else {
          last.region = joined;
          last.parts.push(part);
        }
      }
      const merged = runs.flatMap(({ region, parts }) => (parts.length > 1 ? (viewOf(region) ?? parts) : parts));
      if (merged.length < node.inputs.length) return build.cat(merged, dim);
      const gains = node.inputs.length >= minStackedParts && byteLengthOf(node) <= maxStackedBytes;
      return gains ? asStackedView(node) : undefined;
    };
  },
};

/** Where each part starts, and then where the last ends. */
function boundsOf({ inputs, attrs: { dim } }: NodeOf<'cat'>): Size[] {
  const bounds: Size[] = [0];
  for (const { shape } of inputs) bounds.push(plus(bounds[bounds.length - 1], shape[dim]));
  return bounds;
}

/** The last part that starts at or before a position, for this call's sizes. */
function partAt(bounds: readonly Size[], position: number): number {
  return firstWhere(bounds.length - 1, (part) => hintOf(bounds[part]) > position) - 1;
}

function isSliceAlongCat(node: Node): node is NodeOf<'slice'> & { inputs: readonly [NodeOf<'cat'>] } {
  const [whole] = node.inputs;
  return node.kind === 'slice' && whole.kind === 'cat' && whole.attrs.dim === node.attrs.dim && node.sizes[2] === 1;
}

/** The cats that are only ever cut up again, with no element taken twice over. */
function catsThatDissolve(graph: Graph): ReadonlySet<Node> {
  const uses = useCounts(graph);
  const taken = new Map<Node, { slices: number; length: number }>();
  for (const node of graph.nodes.filter(isSliceAlongCat)) {
    const total = getOrAdd(taken, node.inputs[0], () => ({ slices: 0, length: 0 }));
    total.slices++;
    total.length += elementsOf(node);
  }
  const dissolving = [...taken].filter(
    ([whole, { slices, length }]) => slices === uses.get(whole) && length <= elementsOf(whole),
  );
  return new Set(dissolving.map(([whole]) => whole));
}

/** A slice of a cat is taken from the parts that it covers. */
export const cancelCat: Pass = {
  name: 'cancel-cat',
  rewriterFor(graph) {
    if (!graph.nodes.some(isSliceAlongCat)) return undefined;
    const dissolving = catsThatDissolve(graph);
    const knownBounds = new Map<Node, Size[]>();
    return (node, original) => {
      if (!isSliceAlongCat(node) || isEmpty(node)) return undefined;
      const [whole] = node.inputs;
      const { dim } = whole.attrs;
      const bounds = getOrAdd(knownBounds, whole, () => boundsOf(whole));
      const [start, end] = [node.sizes[0], plus(node.sizes[0], node.sizes[1])];
      const [first, last] = [partAt(bounds, hintOf(start)), partAt(bounds, hintOf(end) - 1)];
      const [skipped, left] = [minus(start, bounds[first]), minus(bounds[last + 1], end)];
      // With other sizes, the slice might cover other parts.
      if (typeof skipped !== 'number' || typeof left !== 'number') return undefined;
      if (first !== last && !dissolving.has(original.inputs[0])) return undefined;
      const [head, tail] = [whole.inputs[first], whole.inputs[last]];
      const cutsSymbolicPart = (part: Node, cut: number): boolean => cut > 0 && typeof part.shape[dim] !== 'number';
      if (first !== last && (cutsSymbolicPart(head, skipped) || cutsSymbolicPart(tail, left))) return undefined;
      const parts = whole.inputs.slice(first, last + 1).map((part, at) => {
        const [from, less] = [at === 0 ? skipped : 0, at === last - first ? left : 0];
        return from + less === 0 ? part : build.slice(part, dim, from, minus(part.shape[dim], from + less));
      });
      return build.cat(parts, dim);
    };
  },
};
