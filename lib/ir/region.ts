// A region is a callback's ops as a graph of its own, which one node holds: a loop's body, or a score function.
//
// A trace keeps those ops in line with all others, so its numbers, guards, cache and export serve them unchanged. They
// start from placeholders, and each tensor from outside comes in through a `capture`. When a graph is made of the trace,
// the op that owns them outlines them: it copies them into a `Region`, and takes what they capture as its operands.
import * as build from './build.js';
import { makeGraph } from './graph.js';
import type { Graph } from './graph.js';
import { withInputs } from './node.js';
import type { Node, NodeWith, Op } from './node.js';
import { defineOp } from './registry.js';
import type { Shape, TensorType } from './shape.js';
import { is, storable } from './signature.js';
import { getKnown } from '../support/collections.js';
import type { DType } from '../support/dtype.js';

export const maxRegionDepth = 16;

/** With those of the regions in it. */
const maxRegionNodes = 1 << 17;

export class Region {
  readonly depth: number = 1;
  readonly nodeCount: number;

  /** The graph shares no node with any other. Its inputs are the parameters, and then the captured values. */
  constructor(readonly graph: Graph) {
    this.nodeCount = graph.nodes.length;
    for (const inner of graph.nodes.flatMap(regionsOf)) {
      this.depth = Math.max(this.depth, inner.depth + 1);
      this.nodeCount += inner.nodeCount;
    }
    if (this.depth > maxRegionDepth) throw new RangeError(`bodies are nested past the limit of ${maxRegionDepth}`);
    if (this.nodeCount > maxRegionNodes)
      throw new RangeError(`a body has more ops than the limit of ${maxRegionNodes}`);
  }
}

/** The attributes of a node that holds regions. */
export interface HoldsRegions {
  readonly regions: readonly Region[];
}

const none: readonly Region[] = [];

export function regionsOf({ attrs }: NodeWith<unknown>): readonly Region[] {
  return (attrs as Partial<HoldsRegions> | undefined)?.regions ?? none;
}

/** The type of a node that stands for no tensor. */
export const noValue: TensorType<number> = { shape: [], dtype: 'bool' };

function marker<Attrs = undefined>(name: string, infer: Op<Attrs>['infer']): Op<Attrs> {
  return defineOp({ name: `region.${name}`, kind: 'composite', isView: false, infer });
}

/** Opens a region in a trace. It is the first operand of each placeholder and capture. */
export const scope = marker('scope', () => noValue);

/** A region's value of a tensor from outside it. */
export const capture = marker('capture', (inputs) => inputs[1]);

export const placeholders = {
  /** One element. */
  scalar: marker<{ readonly dtype: DType }>('scalar', (_, { dtype }) => ({ shape: [], dtype })),
  /** Of its source's type. */
  like: marker('like', (inputs) => inputs[1]),
  /** Of the type of one of its source's rows. */
  row: marker('row', ([, { shape, dtype }]) => {
    if (shape.length === 0) throw new RangeError('a tensor of no dimensions has no rows');
    return { shape: shape.slice(1), dtype };
  }),
} as const;

storable(scope, { operands: '' });
storable([capture, placeholders.like, placeholders.row], { operands: 'tt' });
storable(placeholders.scalar, { operands: 't', attrs: { dtype: is.dtype } });

const placeholderOps: ReadonlySet<Op> = new Set<Op>(Object.values(placeholders));

/** An owner's operands are its own, and then for each region its scope, its placeholders and its results. */
export interface OwnerAttrs {
  /** For each region, how many placeholders and how many results it has. */
  readonly counts: readonly number[];
}

export const ownerAttrs = { counts: is.listOf(is.size) };

export interface RegionEnds<T> {
  readonly parameters: readonly T[];
  readonly results: readonly T[];
}

function splitOperands<T>(name: string, all: readonly T[], { counts }: OwnerAttrs): [T[], RegionEnds<T>[]] {
  let at = all.length - counts.reduce((sum, count) => sum + count, counts.length / 2);
  if (at < 0 || counts.length % 2 !== 0) throw new TypeError(`${name}: its operands do not fit its bodies`);
  const own = all.slice(0, at);
  const regions: RegionEnds<T>[] = [];
  for (let next = 0; next < counts.length; next += 2) {
    const parameters = all.slice(++at, (at += counts[next]));
    regions.push({ parameters, results: all.slice(at, (at += counts[next + 1])) });
  }
  return [own, regions];
}

/** Copies of `nodes`, which are in order, on the replacements that `copies` starts with. */
export function copyNodes(nodes: readonly Node[], copies: Map<Node, Node>): void {
  const copyOf = (node: Node): Node => getKnown(copies, node);
  for (const node of nodes) if (!copies.has(node)) copies.set(node, withInputs(node, node.inputs.map(copyOf)));
}

export interface Outlined {
  readonly region: Region;
  /** The nodes outside the region that its inputs after the parameters stand for. */
  readonly captured: readonly Node[];
}

function outline(name: string, { parameters, results }: RegionEnds<Node>): Outlined {
  const standIn = ({ shape, dtype }: Node): Node => build.input({ shape, dtype });
  const copies = new Map(parameters.map((parameter) => [parameter, standIn(parameter)]));
  if (copies.size < parameters.length || !parameters.every(({ op }) => placeholderOps.has(op)))
    throw new TypeError(`${name}: the parameters of a body must be placeholders, each of them once`);
  const inputs = [...copies.values()];
  const captured: Node[] = [];
  const reached = new Set(results);
  for (const node of reached) {
    if (copies.has(node)) continue;
    if (node.op === scope || placeholderOps.has(node.op)) throw new TypeError(`${name}: a value has left another body`);
    if (node.op === capture || node.kind === 'input') {
      captured.push(node.inputs.at(1) ?? node);
      copies.set(node, inputs[inputs.push(standIn(node)) - 1]);
    } else {
      for (const input of node.inputs) reached.add(input);
    }
  }
  copyNodes(
    [...reached].sort((a, b) => a.serial - b.serial),
    copies,
  );
  const outputs = results.map((result) => getKnown(copies, result));
  return { region: new Region(makeGraph(inputs, outputs)), captured };
}

export interface OwnerDefinition<Attrs> {
  /** It stands for several results, which other nodes pick out. */
  readonly isTuple?: boolean;
  infer(operands: TensorType[], regions: RegionEnds<TensorType>[], attrs: Attrs, sizes: Shape): TensorType;
  /** The node that graphs have in its place, with `regions` among its attributes. */
  outline(operands: Node[], regions: Outlined[], attrs: Attrs, sizes: Shape): Node;
}

/** An op that takes regions, as a trace has it. */
export function regionOwner<Attrs>(name: string, definition: OwnerDefinition<Attrs>): Op<Attrs & OwnerAttrs> {
  return defineOp<Attrs & OwnerAttrs>({
    name,
    kind: 'composite',
    isView: false,
    isTuple: definition.isTuple,
    infer: (inputs, attrs, sizes) => definition.infer(...splitOperands(name, inputs, attrs), attrs, sizes),
    outline({ inputs, attrs, sizes }) {
      const [operands, regions] = splitOperands(name, inputs, attrs);
      const outlined = regions.map((ends) => outline(name, ends));
      return definition.outline(operands, outlined, attrs, sizes);
    },
  });
}

/** How many more regions are open after this op than before it. */
export function regionsOpenedBy(op: Op, attrs: unknown): number {
  if (op.outline === undefined) return op === scope ? 1 : 0;
  return -((attrs as Partial<OwnerAttrs> | undefined)?.counts?.length ?? 0) / 2;
}

/** The node as a graph has it. */
export function outlined(node: Node): Node {
  return node.op.outline?.(node) ?? node;
}

/** Whether it is one of the ops that outlining takes out. */
export function isMarker(op: Op): boolean {
  return op === scope || op === capture || placeholderOps.has(op);
}

/** The positions in a trace that have no value of their own: those inside regions, and tuples. A scalar's is negative. */
export function positionsWithoutValue(
  steps: readonly { readonly op: Op; readonly operands: readonly number[] }[],
): ReadonlySet<number> {
  const found = new Set<number>();
  if (!steps.some(({ op }) => op === scope)) return found;
  const open = new Set<number>();
  // For each step, the outermost region that it depends on and that was open at the time.
  const scopes: number[] = [];
  steps.forEach(({ op, operands }, position) => {
    if (op.outline !== undefined) for (const operand of operands) open.delete(operand);
    let outermost = Infinity;
    if (op === scope) open.add((outermost = position));
    for (const operand of operands) if (open.has(scopes[operand])) outermost = Math.min(outermost, scopes[operand]);
    scopes.push(outermost);
    if (outermost < Infinity || op.isTuple === true) found.add(position);
  });
  return found;
}
