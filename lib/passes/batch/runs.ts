// Finds the siblings whose operands can be joined with no copy at run time.
import { expandLayout } from '../../ir/layout.js';
import type { Node } from '../../ir/node.js';
import type { Shape } from '../../ir/shape.js';
import { hintOf, knownEqual } from '../../ir/symbols.js';
import { getOrAdd, range } from '../../support/collections.js';
import type { Steps } from '../../support/steps.js';
import { hasView, joinRegions, regionOf } from '../region.js';
import type { Region } from '../region.js';

export interface Sibling {
  readonly original: Node;
  /** As the pass has rewritten them. */
  readonly inputs: readonly Node[];
  /** For each input, whether it is a constant small enough to be joined to others once, beside the original. */
  readonly foldable: readonly boolean[];
}

export interface Run {
  readonly siblings: Sibling[];
  /** The dimension along which elementwise siblings are parts of one whole. None where they are stacked. */
  readonly dim: number | undefined;
}

/** Each operand's region so far. None for constants that lie apart. */
type Joined = readonly (Region | undefined)[];

function regionsOf({ original, inputs }: Sibling, dim: number | undefined): Region[] {
  return inputs.map((input) => {
    const region = regionOf(input);
    return { ...expandLayout(region, dim === undefined ? [1, ...input.shape] : original.shape), base: region.base };
  });
}

function sameBeside(a: Shape, b: Shape, dim: number | undefined): boolean {
  return a.every((size, at) => at === dim || knownEqual(size, b[at]));
}

/** A constant that broadcasts along the dimension would have to be stored at full length. */
function foldsAlong({ original: { shape }, inputs, foldable }: Sibling, at: number, dim: number | undefined): boolean {
  return foldable[at] && (dim === undefined || (inputs[at].shape.at(dim - shape.length) ?? 1) === shape[dim]);
}

function extend(joined: Joined, last: Sibling, next: Sibling, dim: number | undefined): Joined | undefined {
  const regions = regionsOf(next, dim).map((region, at) => {
    const before = joined[at];
    const both = before && joinRegions(before, region, dim ?? 0);
    // Any two slices of one shape make a region, but one that no view gives would be copied after all.
    return both && (next.inputs[at] === last.inputs[at] || hasView(both)) ? both : undefined;
  });
  const rank = next.original.shape.length;
  const fits = next.inputs.every(({ shape }, at) => {
    const along = dim === undefined ? undefined : dim - rank + shape.length;
    const free = regions[at] !== undefined || (foldsAlong(last, at, dim) && foldsAlong(next, at, dim));
    return free && sameBeside(shape, last.inputs[at].shape, along);
  });
  return fits ? regions : undefined;
}

function* runFrom(sorted: readonly Sibling[], start: number, dim: number | undefined, most: number): Steps<Run> {
  const siblings = [sorted[start]];
  let joined: Joined | undefined = regionsOf(sorted[start], dim);
  for (let at = start + 1; at < sorted.length && siblings.length < most; at++) {
    yield;
    joined = extend(joined, sorted[at - 1], sorted[at], dim);
    if (joined === undefined) break;
    siblings.push(sorted[at]);
  }
  return { siblings, dim };
}

/** Those with views of one node together, in the order in which the views lie. */
function* inMemoryOrder(siblings: readonly Sibling[]): Steps<Sibling[][]> {
  const leading = siblings[0].inputs.findIndex(
    (input, at) => !siblings[0].foldable[at] && siblings.some(({ inputs }) => inputs[at] !== input),
  );
  const byBase = new Map<Node, { sibling: Sibling; offset: number }[]>();
  for (const sibling of siblings) {
    const { base, offset } = regionOf(sibling.inputs[Math.max(leading, 0)]);
    getOrAdd(byBase, base, () => []).push({ sibling, offset: hintOf(offset) });
    yield;
  }
  return [...byBase.values()].map((views) => views.sort((a, b) => a.offset - b.offset).map(({ sibling }) => sibling));
}

/** Every sibling is in one run, perhaps alone. No run has more than `most`. */
export function* runsAmong(siblings: readonly Sibling[], elementwise: boolean, most: number): Steps<Run[]> {
  const dims = [...(elementwise ? range(siblings[0].original.shape.length) : []), undefined];
  const runs: Run[] = [];
  for (const sorted of yield* inMemoryOrder(siblings)) {
    for (let start = 0; start < sorted.length; start += runs[runs.length - 1].siblings.length) {
      const tried = start + 1 === sorted.length ? [undefined] : dims;
      const candidates: Run[] = [];
      for (const dim of tried) candidates.push(yield* runFrom(sorted, start, dim, most));
      runs.push(candidates.reduce((best, run) => (run.siblings.length > best.siblings.length ? run : best)));
    }
  }
  return runs;
}
