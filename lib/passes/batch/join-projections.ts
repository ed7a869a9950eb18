// Linears on one input, such as attention's query, key and value, become one matmul. The input is then read once, and
// the threads meet once. The weights stay separate operands, so no joined copy is made.
import * as build from '../../ir/build.js';
import type { Node } from '../../ir/node.js';
import { plus } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { linear } from '../../ops/linear.js';
import { isFloat, widened } from '../../support/dtype.js';
import { batchingPass } from './siblings.js';

function isJoinable({ op, dtype, inputs: [, weight, bias] }: Node): boolean {
  if (op !== linear || !isFloat(dtype) || weight.shape.length !== 2 || weight.shape.includes(0)) return false;
  return bias === undefined || (bias.shape.length === 1 && bias.shape[0] === weight.shape[0]);
}

export const joinProjections = batchingPass({
  name: 'join-projections',
  takes: isJoinable,
  // Either all weights of a launch are packed, or none.
  keyOf: ({ inputs: [input, ...parameters] }, { idOf, constant }) =>
    [idOf(input), ...parameters.map((parameter) => constant.has(parameter))].join(),
  join(siblings, rewritten) {
    const operands = siblings.map((sibling) => sibling.inputs.map(rewritten));
    const [[input]] = operands;
    const products = build.matmul(
      build.asMatrix(build.cast(input, widened(input.dtype))),
      ...operands.map(([, weight]) => build.transpose(weight)),
    );
    const biases = operands.flatMap(([, , bias]) => (bias ? [build.cast(bias, products.dtype)] : []));
    const all = build.cast(biases.length > 0 ? build.add(products, build.cat(biases, 0)) : products, input.dtype);
    let start: Size = 0;
    return new Map(
      siblings.map((sibling) => {
        const [width] = sibling.inputs[1].shape;
        const part = build.reshape(build.slice(all, 1, start, width), sibling.shape);
        start = plus(start, width);
        return [sibling, part];
      }),
    );
  },
});
