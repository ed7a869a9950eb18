// Calls a stored graph's ops, as the function that it was exported from did. Each is checked at these very sizes.
import type { Device } from '../backend/devices.js';
import { checkStored, isSizeRule } from '../ir/signature.js';
// The one op that no public function brings in.
import '../ops/packed-attention.js';
import { apply, applyRule, typeForRule } from '../tensor/apply.js';
import { defaultGenerator } from '../tensor/functions/random.js';
import type { Tensor } from '../tensor/tensor.js';
import { valueOf } from './graph.js';
import type { OpNode, StoredNode } from './graph.js';

export function callOp(
  node: OpNode,
  valueAt: (value: number) => Tensor,
  sizes: readonly number[],
  device: Device,
): Tensor {
  const { op, attrs } = node;
  const operands = node.operands.map((each) =>
    typeof each === 'number' ? valueAt(each) : valueOf(each.scalar, sizes),
  );
  const numbers = node.sizes.map((size) => valueOf(size, sizes));
  const kinds = operands.map((operand) => (typeof operand === 'number' ? 'n' : 't')).join('');
  checkStored(op, kinds, operands.map(typeForRule), attrs, numbers);
  return isSizeRule(op) ? applyRule(op, operands, attrs, numbers) : apply(op, operands, attrs, numbers, device);
}

/** Gives all of the graph's values. */
export function interpret(
  nodes: readonly StoredNode[],
  args: readonly Tensor[],
  sizes: readonly number[],
  device: Device,
): Tensor[] {
  const values = [...args];
  const valueAt = (value: number): Tensor => values[value];
  for (const node of nodes) {
    if (node.kind === 'op') values.push(callOp(node, valueAt, sizes, device));
    else values.push(node.kind === 'weight' ? node.tensor : defaultGenerator.nextKey(device));
  }
  return values;
}
