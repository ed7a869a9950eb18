// Embedding bags with tables of one dtype and results of one type share a launch. Their tables stay where they are.
import * as build from '../../ir/build.js';
import { isOp, makeNode } from '../../ir/node.js';
import type { Node, NodeWith } from '../../ir/node.js';
import { formatType } from '../../ir/shape.js';
import { embeddingBags } from '../../ops/embedding-bag.js';
import type { BagsAttrs } from '../../ops/embedding-bag.js';
import { batchingPass } from './siblings.js';

export const batchBags = batchingPass({
  name: 'batch-bags',
  takes: (node) => isOp(node, embeddingBags) && node.attrs.count === 1 && !node.shape.includes(0),
  keyOf: (node) => `${formatType(node)} from ${node.inputs[1].dtype}`,
  join(siblings, rewritten) {
    const { attrs } = siblings[0] as NodeWith<BagsAttrs>;
    const operands = siblings.flatMap(({ inputs }) => inputs.map(rewritten));
    const all = makeNode(embeddingBags, operands, { ...attrs, count: siblings.length });
    return new Map(siblings.map((sibling, at): [Node, Node] => [sibling, build.slice(all, 0, at, 1)]));
  },
});
