// A graph network gathers a row for each edge, scales it, and adds it to another row. Stored, those rows are many times
// the size of the graph's nodes. This pass hands such a scatter to the scheduler, which computes each row as it is added.
import { isOp, isViewNode, makeNode } from '../../ir/node.js';
import type { AttrsByKind, Node } from '../../ir/node.js';
import { defineOp } from '../../ir/registry.js';
import { assumeSameShape, elementsOf } from '../../ir/shape.js';
import { scatterValues } from '../../ops/scatter.js';
import type { ScatterAttrs } from '../../ops/scatter.js';
import { rule } from '../../passes/pass.js';

/** Shorter rows leave most of a vector idle, and are small to store. */
const minRowLength = 8;

const combiners = { replace: undefined, sum: 'add', prod: 'mul', max: 'maximum', min: 'minimum' } as const;

const scatterRows = defineOp<AttrsByKind['scatter'] & ScatterAttrs>({
  name: 'scatterValues.rows',
  kind: 'scatter',
  isView: false,
  infer: ([input]) => input,
  decompose: ({ inputs, attrs }) => makeNode(scatterValues, inputs, attrs),
});

function isComputedFromGather(source: Node): boolean {
  const under = new Set([source]);
  for (const node of under) {
    if (node.kind === 'gather') return true;
    if (node.kind === 'pointwise' || node.kind === 'cast' || isViewNode(node))
      for (const input of node.inputs) under.add(input);
  }
  return false;
}

/** Whether it is the same along the last `count` dimensions. */
function repeatsAlongLast(index: Node, count: number): boolean {
  const own = index.kind === 'expand' ? index.inputs[0].shape : index.shape;
  return own.slice(-count).every((size) => size === 1);
}

export const fuseScatters = rule('fuse-scatters', (node) => {
  if (!isOp(node, scatterValues)) return undefined;
  const [input, index, source] = node.inputs;
  const { dim, combination } = node.attrs;
  const row = index.shape.slice(dim + 1);
  const fuses =
    elementsOf({ shape: row }) >= minRowLength &&
    repeatsAlongLast(index, row.length) &&
    isComputedFromGather(source) &&
    assumeSameShape(index.shape, source.shape) &&
    assumeSameShape(index.shape.with(dim, 1), input.shape.with(dim, 1));
  return fuses ? makeNode(scatterRows, node.inputs, { ...node.attrs, combiner: combiners[combination] }) : undefined;
});
