// Branches and loops. Each has two forms: the op that a trace records, and the node with regions that a graph holds.
import * as build from '../ir/build.js';
import { makeGraph } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { makeNode, originOf } from '../ir/node.js';
import type { Node, NodeWith, Op } from '../ir/node.js';
import { isMarker, noValue, ownerAttrs, Region, regionOwner, regionsOf } from '../ir/region.js';
import type { HoldsRegions, Outlined, RegionEnds } from '../ir/region.js';
import { defineOp } from '../ir/registry.js';
import { assumeSameShape, formatShape, formatType } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { assumeEqual } from '../ir/symbols.js';
import type { DType } from '../support/dtype.js';
import { opaque } from './composite.js';

export interface ControlAttrs extends HoldsRegions {
  /** The first operands, which are the first values of what each round passes to the next. */
  readonly carries: number;
  /** The operands after those, of which each round gets one row. */
  readonly rows: number;
  readonly reverse: boolean;
  /** The first carry counts the rounds, and is none of the user's. */
  readonly counted: boolean;
}

export type ControlNode = NodeWith<ControlAttrs>;

function controlOp(name: string): Op<ControlAttrs> {
  return defineOp({ name: `${name}.outlined`, kind: 'composite', isView: false, isTuple: true, infer: () => noValue });
}

/** The last operands of each are what its regions capture, in order. A branch's first is its predicate. */
export const controls = { cond: controlOp('cond'), whileLoop: controlOp('whileLoop'), scan: controlOp('scan') };

export function isControl(node: NodeWith<unknown>): node is ControlNode {
  return node.op === controls.cond || node.op === controls.whileLoop || node.op === controls.scan;
}

/** One of a control node's results. Sizes: its shape. */
export const pickResult = opaque<{ readonly index: number; readonly dtype: DType }>(
  'result.outlined',
  (_, { dtype }, shape) => ({ shape, dtype }),
);

/** The operands that come before those that the regions capture. */
export function ownOperands({ op, inputs, attrs }: ControlNode): readonly Node[] {
  return inputs.slice(0, op === controls.cond ? 1 : attrs.carries + attrs.rows);
}

/** For each region. */
export function capturedOperands(node: ControlNode): Node[][] {
  const { regions, carries, rows } = node.attrs;
  let end = ownOperands(node).length;
  return regions.map(({ graph }) => node.inputs.slice(end, (end += graph.inputs.length - carries - rows)));
}

export function resultTypes({ op, inputs, attrs: { regions, carries } }: ControlNode): TensorType[] {
  return regions[regions.length - 1].graph.outputs.map(({ shape, dtype }, at) => ({
    shape: op === controls.scan && at >= carries ? [inputs[carries].shape[0], ...shape] : shape,
    dtype,
  }));
}

function checkSame(
  actual: readonly TensorType[],
  expected: readonly TensorType[],
  describe: (at: number, actual: string, expected: string) => string,
): void {
  for (let at = 0; at < Math.max(actual.length, expected.length); at++) {
    const [one, other] = [actual.at(at), expected.at(at)];
    const sameDType = one?.dtype === other?.dtype;
    if (one && other && sameDType && assumeSameShape(one.shape, other.shape)) continue;
    const message = describe(at, one ? formatType(one) : 'nothing', other ? formatType(other) : 'nothing');
    throw sameDType ? new RangeError(message) : new TypeError(message);
  }
}

function checkPredicate(op: string, types: readonly TensorType[]): void {
  if (types.length !== 1 || types[0].dtype !== 'bool' || types[0].shape.length > 0)
    throw new TypeError(`${op}: its predicate is not one bool`);
}

const roundType: TensorType = { shape: [], dtype: 'int64' };

/** A loop's region may take one more parameter, which is the number of the round. */
function checkParameters(
  op: string,
  regions: readonly RegionEnds<TensorType>[],
  count: number,
  expected: readonly TensorType[],
): void {
  if (regions.length !== count) throw new TypeError(`${op}: takes ${count} bodies, not ${regions.length}`);
  for (const { parameters } of regions) {
    const takesRound = op !== 'cond' && parameters.length > expected.length;
    checkSame(
      parameters,
      takesRound ? [...expected, roundType] : expected,
      (at, actual, wanted) => `${op}: parameter ${at} of a body is ${actual}, not ${wanted}`,
    );
  }
}

function checkCarried(op: string, next: readonly TensorType[], first: readonly TensorType[]): void {
  checkSame(
    next,
    first,
    (at, actual, expected) =>
      `${op}: carried tensor ${at} goes into a round as ${expected}, and comes out as ${actual}. ` +
      'Its shape and dtype must be the same in all rounds',
  );
}

function controlNode(
  op: Op<ControlAttrs>,
  operands: readonly Node[],
  bodies: readonly Outlined[],
  attrs: Pick<ControlAttrs, 'carries' | 'rows' | 'reverse'>,
): Node {
  const captured = bodies.flatMap((body) => body.captured);
  const arity = attrs.carries + attrs.rows;
  const takesRound = bodies.map((body) => body.region.graph.inputs.length - body.captured.length > arity);
  if (!takesRound.includes(true))
    return makeNode(op, [...operands, ...captured], {
      ...attrs,
      counted: false,
      regions: bodies.map(({ region }) => region),
    });

  const regions = bodies.map(({ region: { graph } }, at) => {
    const round = takesRound[at] ? graph.inputs[arity] : build.input(roundType);
    const outputs = at === bodies.length - 1 ? [build.add(round, 1), ...graph.outputs] : graph.outputs;
    return new Region(makeGraph([round, ...graph.inputs.filter((input) => input !== round)], outputs));
  });
  const inputs = [build.scalar(0, 'int64'), ...operands, ...captured];
  return makeNode(op, inputs, { ...attrs, carries: attrs.carries + 1, counted: true, regions });
}

/** Operand: the predicate. Regions: the two branches. */
export const cond = regionOwner<object>('cond', {
  isTuple: true,
  infer(operands, regions) {
    checkPredicate('cond', operands);
    checkParameters('cond', regions, 2, []);
    checkSame(
      regions[0].results,
      regions[1].results,
      (at, whenTrue, whenFalse) =>
        `cond: result ${at} is ${whenTrue} in the true branch, and ${whenFalse} in the false one. ` +
        'Both branches must give the same shape and dtype',
    );
    return noValue;
  },
  outline: (operands, regions) =>
    controlNode(controls.cond, operands, regions, { carries: 0, rows: 0, reverse: false }),
});

/** Operands: what is carried. Regions: the condition, and the body. */
export const whileLoop = regionOwner<object>('whileLoop', {
  isTuple: true,
  infer(carried, regions) {
    checkParameters('whileLoop', regions, 2, carried);
    checkPredicate('whileLoop', regions[0].results);
    checkCarried('whileLoop', regions[1].results, carried);
    return noValue;
  },
  outline: (operands, regions) =>
    controlNode(controls.whileLoop, operands, regions, { carries: operands.length, rows: 0, reverse: false }),
});

export function checkScanned(xs: readonly TensorType[]): void {
  if (xs.length === 0) throw new TypeError('scan: xs has no tensor');
  for (const { shape } of xs) {
    if (shape.length === 0) throw new RangeError('scan: a tensor in xs has no dimension to go along');
    if (!assumeEqual(shape[0], xs[0].shape[0]))
      throw new RangeError(`scan: xs differ in length: ${formatShape(xs[0].shape)} and ${formatShape(shape)}`);
  }
}

/** Operands: what is carried, and then what is scanned. Its region gives what is carried, and then what is stacked. */
export const scan = regionOwner<{ readonly carries: number; readonly reverse: boolean }>('scan', {
  isTuple: true,
  infer(operands, regions, { carries }) {
    const [carried, xs] = [operands.slice(0, carries), operands.slice(carries)];
    checkScanned(xs);
    checkParameters('scan', regions, 1, [
      ...carried,
      ...xs.map(({ shape, dtype }) => ({ shape: shape.slice(1), dtype })),
    ]);
    checkCarried('scan', regions[0].results.slice(0, carries), carried);
    return noValue;
  },
  outline: (operands, regions, { carries, reverse }) =>
    controlNode(controls.scan, operands, regions, { carries, rows: operands.length - carries, reverse }),
});

/** Operands: one of those three, a tensor of the result's type, and for a stacked result, a tensor of its length. */
export const result = defineOp<{ readonly index: number }>({
  name: 'result',
  kind: 'composite',
  isView: false,
  infer: ([, { shape, dtype }, ...stacked]) => ({
    shape: [...stacked.flatMap((xs) => xs.shape.slice(0, 1)), ...shape],
    dtype,
  }),
  outline(node) {
    const [control]: readonly NodeWith<unknown>[] = node.inputs;
    if (!isControl(control)) throw new TypeError(`result: ${control.op.label} is no branch or loop`);
    const index = node.attrs.index + Number(control.attrs.counted);
    checkSame(
      resultTypes(control).slice(index, index + 1),
      [node],
      (_, actual, expected) => `result: ${control.op.label} gives ${actual}, not ${expected}`,
    );
    const picked = makeNode(pickResult, [node.inputs[0]], { index, dtype: node.dtype }, node.shape);
    picked.origin = originOf(node.inputs[0]);
    return picked;
  },
});

export function belongsToBodies(op: Op): boolean {
  return isMarker(op) || op.isTuple === true || op === result;
}

/** Throws if a graph uses something that has no value where it is, as only a damaged file can make it do. */
export function checkOutlined({ nodes, outputs }: Graph): void {
  if (nodes.some(({ op }) => isMarker(op))) throw new TypeError('a value of a body is used outside it');
  const used = [...outputs, ...nodes.flatMap(({ op, inputs }) => (op === pickResult ? [] : inputs))];
  const tuple = used.find(({ op }) => op.isTuple === true);
  if (tuple !== undefined) throw new TypeError(`${tuple.op.label}: is used as a tensor`);
  for (const { graph } of nodes.flatMap(regionsOf)) checkOutlined(graph);
}

storable([cond, whileLoop], { operands: 't+', attrs: ownerAttrs });
storable(scan, { operands: 't+', attrs: { ...ownerAttrs, carries: is.size, reverse: is.flag } });
storable(result, { operands: 'ttt?', attrs: { index: is.size } });
