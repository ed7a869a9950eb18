// Linears with constant weights on one input, such as attention's query, key and value, become one matmul. The input
// is then read once, and the threads meet once. The weights stay separate operands, so no joined copy is made.
import * as build from '../../ir/build.js';
import type { Node } from '../../ir/node.js';
import { plus } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { linear } from '../../ops/linear.js';
import { getOrAdd } from '../../support/collections.js';
import { constantNodes } from '../constants.js';
import type { Pass } from '../pass.js';

function isJoinable(node: Node, constant: ReadonlySet<Node>): boolean {
  // One that is constant itself could be what a sibling's weight is made from.
  if (node.op !== linear || node.dtype !== 'float32' || constant.has(node)) return false;
  const [, weight, bias] = node.inputs;
  const plainBias =
    bias === undefined || (constant.has(bias) && bias.shape.length === 1 && bias.shape[0] === weight.shape[0]);
  return constant.has(weight) && weight.shape.length === 2 && !weight.shape.includes(0) && plainBias;
}

function joined(siblings: readonly Node[], rewritten: (node: Node) => Node): Map<Node, Node> {
  const operands = siblings.map((sibling) => sibling.inputs.map(rewritten));
  const products = build.matmul(
    build.asMatrix(operands[0][0]),
    ...operands.map(([, weight]) => build.transpose(weight)),
  );
  const biases = operands.flatMap(([, , bias]) => (bias ? [build.cast(bias, 'float32')] : []));
  const all = biases.length > 0 ? build.add(products, build.cat(biases, 0)) : products;
  let start: Size = 0;
  return new Map(
    siblings.map((sibling) => {
      const [width] = sibling.inputs[1].shape;
      const part = build.reshape(build.slice(all, 1, start, width), sibling.shape);
      start = plus(start, width);
      return [sibling, part];
    }),
  );
}

export const joinProjections: Pass = {
  name: 'join-projections',
  rewriterFor(graph) {
    const constant = constantNodes(graph);
    const byInput = new Map<Node, { biased: Node[]; unbiased: Node[] }>();
    const siblingsOf = new Map<Node, readonly Node[]>();
    for (const node of graph.nodes.filter((candidate) => isJoinable(candidate, constant))) {
      const { biased, unbiased } = getOrAdd(byInput, node.inputs[0], () => ({ biased: [], unbiased: [] }));
      const siblings: Node[] = node.inputs.length > 2 ? biased : unbiased;
      siblings.push(node);
      siblingsOf.set(node, siblings);
    }
    const parts = new Map<readonly Node[], Map<Node, Node>>();
    return (_, original, rewritten) => {
      const siblings = siblingsOf.get(original);
      if (siblings === undefined || siblings.length < 2) return undefined;
      return getOrAdd(parts, siblings, () => joined(siblings, rewritten)).get(original);
    };
  },
};
