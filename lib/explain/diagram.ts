// What is drawn of a graph: which nodes get a box, what each box says, and which boxes it reads.
import type { KernelReport } from '../backend/backend.js';
import type { Graph } from '../ir/graph.js';
import { baseOf } from '../ir/node.js';
import { originOf } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatArguments, formatScalar } from '../ir/print.js';
import { formatShape, formatType } from '../ir/shape.js';
import { getKnown, getOrAdd, sameItems } from '../support/collections.js';
import { formatTally } from './findings.js';
import type { CompiledGraph } from './findings.js';

export interface Box {
  readonly kind: 'input' | 'output' | 'op' | 'view' | 'generated' | 'prebuilt';
  readonly title: string;
  readonly notes: readonly string[];
  readonly tooltip: string;
  /** Positions of earlier boxes. */
  readonly inputs: readonly number[];
  /** How many alike boxes it stands for. */
  readonly count: number;
  /** The ops that a kernel fuses. */
  readonly contents?: Diagram;
}

export type Diagram = readonly Box[];

const isWeight = (node: Node): boolean => node.kind === 'input' && node.attrs.constant === true;
const isArgument = (node: Node): boolean => node.kind === 'input' && !isWeight(node);
const isComputed = (node: Node): boolean => node.kind !== 'input' && node.kind !== 'scalar';

function shortType(node: Node): string {
  return node.dtype === 'float32' ? formatShape(node.shape) : formatType(node);
}

function endBox(kind: 'input' | 'output', node: Node, inputs: readonly number[]): Box {
  return { kind, title: kind, notes: [shortType(node)], tooltip: formatType(node), inputs, count: 1 };
}

/** As in "mul 0.5", or in "div 1, _" where the order matters. */
function titleOf({ op, inputs }: Node): string {
  const scalars = inputs.flatMap((input) => {
    if (input.kind !== 'scalar') return [];
    const { value } = input.attrs;
    return formatScalar(typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(3)) : value);
  });
  const isReversed = inputs.length === 2 && scalars.length === 1 && inputs[0].kind === 'scalar';
  return `${op.label} ${[...scalars, ...(isReversed ? ['_'] : [])].join(', ')}`.trim();
}

/** Scalars and weights get no boxes: they would outnumber the ops. */
function opBox(node: Node, inputs: readonly number[], operands: readonly Node[] = node.inputs): Box {
  const described = node.inputs.map((input) =>
    input.kind === 'scalar' ? formatScalar(input.attrs.value) : formatType(input),
  );
  const weights = operands.filter(isWeight).length;
  return {
    kind: node.op.isView ? 'view' : 'op',
    title: titleOf(node) + (weights > 0 ? ` ·${weights}w` : ''),
    notes: [shortType(node)],
    tooltip: `${formatType(node)} = ${node.op.label}(${[...described, ...formatArguments(node)].join(', ')})`,
    inputs,
    count: 1,
  };
}

/** To keep a kernel short, an op in it shows its type only where that changes. */
function fusedOpBox(node: Node, inputs: readonly number[]): Box {
  const box = opBox(node, inputs, node.inputs.map(baseOf));
  const first = node.inputs.find((input) => input.kind !== 'scalar');
  const keepsType = inputs.length > 0 && first !== undefined && formatType(first) === formatType(node);
  return keepsType ? { ...box, notes: [] } : box;
}

/** Finds the nearest of the `drawn` nodes behind some nodes, looking through the others. */
function nearestAmong(graph: Graph, drawn: (node: Node) => boolean): (nodes: readonly Node[]) => Node[] {
  const behind = new Map<Node, readonly Node[]>();
  const nearest = (nodes: readonly Node[]): Node[] => [...new Set(nodes.flatMap((node) => behind.get(node) ?? []))];
  for (const node of graph.nodes) behind.set(node, drawn(node) ? [node] : nearest(node.inputs));
  return nearest;
}

class Builder {
  readonly boxes: Box[] = [];
  private readonly positions = new Map<Node, number>();

  /** A node that is in several boxes is read from the first. */
  add(box: Box, nodes: readonly Node[] = []): void {
    for (const node of nodes) getOrAdd(this.positions, node, () => this.boxes.length);
    this.boxes.push(box);
  }

  boxesOf(nodes: readonly Node[]): number[] {
    return [...new Set(nodes.flatMap((node) => this.positions.get(node) ?? []))];
  }
}

/** For its box alone. */
function asCalled(node: Node): Node {
  const { label, isSwapped = false } = originOf(node);
  return { ...node, op: { ...node.op, label }, inputs: isSwapped ? node.inputs.toReversed() : node.inputs };
}

export function diagramOfOps(graph: Graph): Diagram {
  const builder = new Builder();
  for (const node of graph.nodes) {
    if (isArgument(node)) builder.add(endBox('input', node, []), [node]);
    else if (isComputed(node)) builder.add(opBox(asCalled(node), builder.boxesOf(node.inputs)), [node]);
  }
  for (const output of graph.outputs) builder.add(endBox('output', output, builder.boxesOf([output])));
  return builder.boxes;
}

interface Kernel extends KernelReport {
  readonly nodes: readonly Node[];
  launches: number;
}

/** A prebuilt op that takes several launches is one kernel here. */
function kernelsOf({ kernels, groups }: CompiledGraph): Kernel[] {
  const joined: Kernel[] = [];
  kernels.forEach((kernel, at) => {
    const last = joined.at(-1);
    const nodes = groups[at];
    if (last !== undefined && nodes.length === 1 && sameItems(last.nodes, nodes)) last.launches++;
    else joined.push({ ...kernel, nodes, launches: 1 });
  });
  return joined;
}

/** One box for each kernel, with its ops inside. Views are gone, because they are folded into the kernels' indices. */
export function diagramOfKernels(compiled: CompiledGraph, isGenerated: (name: string) => boolean): Diagram {
  const { graph, groups } = compiled;
  const launched = new Set(groups.flat());
  const nearest = nearestAmong(graph, (node) => isArgument(node) || launched.has(node));
  const order = new Map(graph.nodes.map((node, position) => [node, position]));
  const inOrder = (nodes: readonly Node[]): Node[] =>
    nodes.filter((node) => order.has(node)).sort((a, b) => getKnown(order, a) - getKnown(order, b));

  const builder = new Builder();
  for (const input of graph.nodes.filter(isArgument)) builder.add(endBox('input', input, []), [input]);
  for (const { name, description, ops, nodes, launches } of kernelsOf(compiled)) {
    const inner = new Builder();
    for (const node of inOrder(nodes)) inner.add(fusedOpBox(node, inner.boxesOf(nearest(node.inputs))), [node]);
    const own = new Set(nodes);
    const reads = nearest(nodes.flatMap((node) => node.inputs)).filter((node) => !own.has(node));
    const generated = isGenerated(name);
    const box: Box = {
      kind: generated ? 'generated' : 'prebuilt',
      title: launches > 1 ? `${name} and ${launches - 1} more` : name,
      notes: [...(generated ? [] : ops.filter((op) => op !== name)), description],
      tooltip: `${name}: ${formatTally(ops) || 'a copy'}`,
      inputs: builder.boxesOf(reads),
      count: 1,
      contents: generated ? inner.boxes : undefined,
    };
    builder.add(box, nodes);
  }
  for (const output of graph.outputs) builder.add(endBox('output', output, builder.boxesOf(nearest([output]))));
  return builder.boxes;
}
