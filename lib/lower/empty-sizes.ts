// A variant that admits empty tensors is lowered as if none were empty. What would go wrong at a size of 0 is put right
// here: a launch with nothing to write is left out of the plan, and whatever else needs elements becomes a guard.
import { exceeds, leavesOf, minOf } from '../ir/derived.js';
import type { Node } from '../ir/node.js';
import { pointwiseRow } from '../ir/pointwise.js';
import { regionsOf } from '../ir/region.js';
import { atomsOf, minus, plus, product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { isPlainlyNatural, mayBeZero, requirePositive } from '../ir/symbols.js';
import { axes, Division } from '../loops/position.js';
import type { Position } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { valuesUnder } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import * as build from '../ir/build.js';
import { expandPlace } from '../program/place.js';
import type { Place } from '../program/place.js';
import { copyLaunch } from '../program/program.js';
import type { Launch } from '../program/program.js';
import { isFloat } from '../support/dtype.js';
import type { Planner } from './planner.js';
import type { KernelRule } from './target.js';

/** It is 0 exactly where one of the sizes is, and 1 if none can be. */
function allOf(sizes: readonly Size[]): Size {
  return product([...new Map(sizes.filter(mayBeZero).map((size) => [size.toString(), size])).values()]);
}

/** Guards that these sizes are positive in every call in which `condition` is. */
function requireWhere(condition: Size, sizes: readonly Size[]): void {
  for (const size of sizes) if (mayBeZero(size)) requirePositive(minus(plus(size, 1), minOf(condition, 1)));
}

/** What a definition or a pass took for granted when it made this node: `n - 1` rows, or a first row to read. */
export function guardNode(node: Node): void {
  for (const size of node.shape) if (mayBeZero(size) && !isPlainlyNatural(size)) requirePositive(plus(size, 1));
  if (node.kind === 'gather') requireWhere(allOf(node.shape), [node.inputs[0].shape[node.attrs.dim]]);
  if (node.kind === 'scatter') requireWhere(allOf(node.inputs[1].shape), [node.shape[node.attrs.dim]]);
  if (node.kind !== 'slice') return;
  const [[start, length, step], extent] = [node.sizes, node.inputs[0].shape[node.attrs.dim]];
  if (!mayBeZero(extent)) return;
  if (!isPlainlyNatural(start)) requirePositive(plus(start, 1));
  const end = plus(start, plus(times(minus(length, 1), step), 1));
  requirePositive(minus(plus(extent, 1), times(end, mayBeZero(length) ? minOf(length, 1) : 1)));
}

function divisorsIn(position: Position): Size[] {
  return atomsOf(position).flatMap((atom) => {
    if (!(atom instanceof Division)) return [];
    return [...(atom.axes & axes.reduced ? [] : [atom.divisor]), ...divisorsIn(atom.dividend)];
  });
}

const mayFault = (value: Value): boolean =>
  value.kind === 'checkedIndex' ||
  (value.kind === 'pointwise' && pointwiseRow(value.name).checked === true && !isFloat(value.dtype));

/** What does not change in the reduced loop is computed before it, even if that loop then has no steps. */
function isSafeWithNoSteps({ stores, domain }: FusedKernel): boolean {
  const all = valuesUnder(stores.map(({ value }) => value));
  const symbols = new Set(leavesOf(domain.reduced).map(({ key }) => key));
  const divisors = [...all, ...stores].flatMap((each) => ('position' in each ? divisorsIn(each.position) : []));
  if (divisors.flatMap(leavesOf).some(({ key }) => symbols.has(key))) return false;
  const results = stores.flatMap(({ reduced, value }) => (reduced ? value : []));
  const neededAnyway = new Set(valuesUnder(results, ({ kind }) => kind !== 'reduce'));
  return all.every((value) => !mayFault(value) || (value.axes & axes.reduced) !== 0 || neededAnyway.has(value));
}

/** A scan finds a row by its length, which an empty row does not have. */
export function requireElements(shape: readonly Size[]): void {
  requireWhere(1, shape);
}

/** A copy that is left out where it has nothing to write. */
export function copyIfAny(from: Place, to: Place): Launch {
  const onlyIf = allOf(to.shape);
  return { ...copyLaunch(from, to), ...(onlyIf !== 1 && { onlyIf }) };
}

function runOnlyIf({ launches }: Planner, first: number, conditionOf: (output: Place) => Size): void {
  for (let at = first; at < launches.length; at++) {
    const onlyIf = conditionOf(launches[at].operands[launches[at].operands.length - 1]);
    if (onlyIf !== 1) launches[at] = { ...launches[at], onlyIf };
  }
}

function operandSizes({ inputs }: Node): Size[] {
  return inputs.flatMap(({ shape }) => shape);
}

/** The kernel's launches are the planner's from `first` on. `rule` is that of the product whose epilogue it is. */
export function admitEmptyLoops(planner: Planner, first: number, kernel: FusedKernel, rule?: KernelRule): void {
  const { outer, reduced, inner } = kernel.domain;
  const outlastsLoop = !kernel.tiled && kernel.stores.some((store) => store.reduced);
  const writes = allOf(outlastsLoop ? [outer, inner] : [outer, reduced, inner]);
  if (outlastsLoop && mayBeZero(reduced) && !isSafeWithNoSteps(kernel)) requireWhere(writes, [reduced]);
  if (kernel.matmul && rule?.takesEmpty !== true) requireWhere(writes, operandSizes(kernel.matmul));
  runOnlyIf(planner, first, () => writes);
}

/** The same for a node that has a hand-written kernel. */
export function admitEmptyOperands(planner: Planner, first: number, node: Node, output: Place, rule: KernelRule): void {
  const terms = allOf(rule.termsOf ? [rule.termsOf(node)] : []);
  const writes = allOf([...node.shape, terms]);
  if (rule.takesEmpty !== true) requireWhere(writes, operandSizes(node));
  for (const { graph } of regionsOf(node)) for (const { shape } of graph.nodes) requireWhere(writes, shape);
  // A scalar is stored for the first kernel that needs it, and later ones read it too.
  runOnlyIf(planner, first, ({ shape }) =>
    shape.length === 0 && node.shape.length > 0 ? 1 : allOf([writes, ...shape]),
  );
  if (terms === 1) return;
  const filling = planner.launches.length;
  planner.add(copyLaunch(expandPlace(planner.placeOf(build.scalar(0, node.dtype)), node.shape), output));
  runOnlyIf(planner, filling, () => times(allOf(node.shape), exceeds(1, terms)));
}
