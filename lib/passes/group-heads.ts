// Keys and values that are repeated for each query head of a group would be copied. Attention can share them instead.
import * as build from '../ir/build.js';
import { isOp, makeNode } from '../ir/node.js';
import type { Node, NodeWith } from '../ir/node.js';
import { times } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import { attention } from '../ops/attention.js';
import { rule } from './pass.js';

/** Matches [..., heads, 1, positions, features], expanded to a group and then merged with the heads. */
function unrepeated(operand: Node, group: number): readonly [Node, number] {
  const [expanded] = operand.inputs;
  if (group !== 1 || operand.kind !== 'reshape' || expanded.kind !== 'expand') return [operand, group];
  const { shape } = expanded;
  const dim = shape.length - 3;
  const repeats = shape[dim];
  if (dim < 1 || operand.shape.length !== shape.length - 1 || typeof repeats !== 'number') return [operand, group];
  const source = build.withRank(expanded.inputs[0], shape.length);
  const merged = shape.toSpliced(dim - 1, 2, times(shape[dim - 1], repeats));
  const fits =
    repeats > 1 && source.shape[dim] === 1 && merged.every((size, at) => knownEqual(size, operand.shape[at]));
  if (!fits) return [operand, group];
  return [build.reshape(build.expand(source, shape.with(dim, 1)), shape.toSpliced(dim, 1)), repeats];
}

export const groupHeads = rule('group-heads', (node: NodeWith<unknown>) => {
  if (!isOp(node, attention)) return undefined;
  const [query, repeatedKey, repeatedValue, ...rest] = node.inputs;
  const [key, keyGroup] = unrepeated(repeatedKey, node.attrs.keyGroup);
  const [value, valueGroup] = unrepeated(repeatedValue, node.attrs.valueGroup);
  if (key === repeatedKey && value === repeatedValue) return undefined;
  return makeNode(attention, [query, key, value, ...rest], { ...node.attrs, keyGroup, valueGroup });
});
