// flexAttention's callbacks, in the form that a kernel can compute for one score at a time.
import * as build from '../ir/build.js';
import { makeGraph, rewrite } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { copyNodes, Region } from '../ir/region.js';
import { getKnown } from '../support/collections.js';
import type { DType } from '../support/dtype.js';

export type ScoreArgument = 'score' | 'batch' | 'head' | 'query' | 'key';

export const parametersOf = {
  maskMod: ['batch', 'head', 'query', 'key'],
  scoreMod: ['score', 'batch', 'head', 'query', 'key'],
} as const satisfies Record<string, readonly ScoreArgument[]>;

export type FunctionName = keyof typeof parametersOf;

export const resultOf = { maskMod: 'bool', scoreMod: 'float32' } as const satisfies Record<FunctionName, DType>;

/** Positions are int32, as in PyTorch, so that a vector holds as many of them as of scores. */
export function dtypeOf(argument: ScoreArgument): DType {
  return argument === 'score' ? 'float32' : 'int32';
}

export interface ScoreFunction {
  readonly region: Region;
  /** What its inputs after the parameters stand for. */
  readonly captured: readonly Node[];
}

/** Of primitive ops in one function. */
export const maxScoreNodes = 400;

function isInlined(node: Node): boolean {
  return ['input', 'scalar', 'iota', 'pointwise', 'cast', 'gather'].includes(node.kind) || node.op.isView;
}

/** Moves what depends on no parameter out to the graph around the function, and leaves only primitives in it. */
export function pointwiseForm(name: FunctionName, { region: { graph }, captured }: ScoreFunction): ScoreFunction {
  const parameters = graph.inputs.slice(0, parametersOf[name].length);
  const varying = new Set(parameters);
  for (const node of graph.nodes) if (node.inputs.some((input) => varying.has(input))) varying.add(node);
  const used = new Set([...[...varying].flatMap(({ inputs }) => inputs), ...graph.outputs]);
  const hoisted = [...used].filter((node) => !varying.has(node) && node.kind !== 'scalar');

  const outside = new Map(captured.map((node, at) => [graph.inputs[parameters.length + at], node]));
  copyNodes(makeGraph([], hoisted).nodes, outside);
  const inside = new Map(
    [...parameters, ...hoisted].map((node) => [node, build.input({ shape: node.shape, dtype: node.dtype })]),
  );
  const inputs = [...inside.values()];
  copyNodes(
    graph.nodes.filter((node) => varying.has(node) || node.kind === 'scalar'),
    inside,
  );

  const primitive = rewrite(makeGraph(inputs, [getKnown(inside, graph.outputs[0])]), (node) =>
    node.op.decompose?.(node),
  );
  const odd = primitive.nodes.find((node) => !isInlined(node) || node.shape.includes(0));
  if (odd !== undefined) {
    const what = isInlined(odd) ? 'an empty tensor' : odd.op.label;
    throw new TypeError(
      `flexAttention: ${name} may only apply pointwise ops and indexing to its arguments, but what it does needs ${what}`,
    );
  }
  if (primitive.nodes.length > maxScoreNodes)
    throw new RangeError(`flexAttention: ${name} has more ops than the limit of ${maxScoreNodes}`);
  return { region: new Region(primitive), captured: hoisted.map((node) => getKnown(outside, node)) };
}
