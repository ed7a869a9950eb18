// JavaScript takes the branches and counts the rounds, so `compile` sees the ops of those that ran.
import * as tf from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import { dtypeOf } from '../data-types.js';
import type { NodeInfo, Subgraph } from '../node-info.js';
import type { ValueInfoProto } from '../proto.js';
import { Known, toTensor } from '../values.js';
import type { Value } from '../values.js';
import { anyValue, number, operator, optional, variadic } from './operator.js';
import type { OperatorTable } from './operator.js';

/** A call is synchronous, so a loop that never ends would stop the whole process. Nested loops count together. */
const maxRounds = 2 ** 20;

let rounds = 0;
let depth = 0;

function subgraphOf(node: NodeInfo, name: string, inputs: number, outputs: number): Subgraph {
  const subgraph = node.graph(name);
  const { inputTypes, outputTypes } = subgraph;
  if (inputTypes.length === inputs && outputTypes.length === outputs) return subgraph;
  throw new RangeError(
    `${name} must have ${inputs} inputs and ${outputs} outputs, not ${inputTypes.length} and ${outputTypes.length}`,
  );
}

/** With no rounds, only the file can say what each would have given. */
function stacked(parts: readonly Tensor[], { dataType = 1, shape = [] }: ValueInfoProto, device: Device): Tensor {
  if (parts.length > 0) return tf.stack(parts);
  const sizes = shape.map((size) => (typeof size === 'number' ? size : 0));
  return tf.zeros([0, ...sizes], { dtype: dtypeOf(dataType), device });
}

function loop(node: NodeInfo): (count: number | undefined, condition: number | undefined, first: Value[]) => Value[] {
  const { device } = node;
  const carried = Math.max(node.inputCount - 2, 0);
  if (node.outputCount < carried)
    throw new RangeError(`it carries ${carried} values, and has ${node.outputCount} outputs`);
  const body = subgraphOf(node, 'body', 2 + carried, 1 + node.outputCount);
  const scanTypes = body.outputTypes.slice(1 + carried);
  // Some exporters declare these as vectors of one element, and index or join them as such.
  const [roundShape, conditionShape] = body.inputTypes.map(({ shape }) => (shape?.length === 1 ? [1] : []));
  const yes = new Known([1], conditionShape, 'bool', device).stored();
  return (count = Infinity, condition, first) => {
    let values = first;
    const scans = scanTypes.map((): Tensor[] => []);
    if (depth++ === 0) rounds = 0;
    try {
      // As in onnxruntime, the body's condition counts even where the loop is given none. The specification ignores it
      // then, but that is how ONNX Script writes a `break`.
      for (let round = 0, goesOn = condition !== 0; goesOn && round < count; round++) {
        if (++rounds > maxRounds) throw new RangeError(`it goes on past the limit of ${maxRounds} rounds`);
        const results = body.run([yes.with([round], roundShape, 'int64'), yes, ...values]);
        goesOn = number.convert(results[0]) !== 0;
        values = results.slice(1, 1 + carried);
        scans.forEach((scan, at) => scan.push(toTensor(results[1 + carried + at])));
      }
    } finally {
      depth--;
    }
    return [...values, ...scans.map((scan, at) => stacked(scan, scanTypes[at], device))];
  };
}

export const controlOperators: OperatorTable = {
  If: operator(
    [number],
    (node) => {
      const [then, otherwise] = ['then_branch', 'else_branch'].map((name) =>
        subgraphOf(node, name, 0, node.outputCount),
      );
      return (condition) => (condition === 0 ? otherwise : then).run([]);
    },
    { maxOutputs: Infinity },
  ),
  Loop: variadic([optional(number), optional(number)], anyValue, loop, { maxOutputs: Infinity }),
};
