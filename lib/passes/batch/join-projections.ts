// Linears on one input, such as attention's query, key and value, become one matmul. The input is then read once, and
// the threads meet once. The weights stay separate operands, so no joined copy is made.
import * as build from '../../ir/build.js';
import { isOp } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import { plus } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { blockLinear, blockSums } from '../../ops/block-layers.js';
import { byteLinear, byteSums } from '../../ops/byte-layers.js';
import { linear } from '../../ops/linear.js';
import { isFloat, widened } from '../../support/dtype.js';
import { batchingPass } from './siblings.js';

function isJoinable({ op, dtype, inputs: [, weight, bias] }: Node): boolean {
  if (op === blockLinear || op === byteLinear) return !weight.shape.includes(0);
  if (op !== linear || !isFloat(dtype) || weight.shape.length !== 2 || weight.shape.includes(0)) return false;
  return bias === undefined || (bias.shape.length === 1 && bias.shape[0] === weight.shape[0]);
}

function plainSums(rows: Node, layers: readonly (readonly Node[])[]): Node {
  const weights = layers.map(([weight]) => build.transpose(weight));
  const products = build.matmul(build.cast(rows, widened(rows.dtype)), ...weights);
  const biases = layers.flatMap(([, bias]) => (bias ? [build.cast(bias, products.dtype)] : []));
  return biases.length > 0 ? build.add(products, build.cat(biases, 0)) : products;
}

export const joinProjections = batchingPass({
  name: 'join-projections',
  takes: isJoinable,
  // Either all weights of a launch are packed, or none.
  keyOf: ({ op, inputs: [input, ...parameters] }, { idOf, constant }) => {
    // Bytes come with their zero point and their scale.
    const shared = op === byteLinear ? [input, ...parameters.slice(2, 4)] : [input];
    return [...shared.map(idOf), ...parameters.map((parameter) => constant.has(parameter))].join();
  },
  join(siblings, rewritten) {
    const [first] = siblings;
    const input = rewritten(first.inputs[0]);
    const [rows, layers] = [build.asMatrix(input), siblings.map(({ inputs }) => inputs.slice(1).map(rewritten))];
    const sums = isOp(first, blockLinear)
      ? blockSums(rows, layers, { format: first.attrs.format })
      : (first.op === byteLinear ? byteSums : plainSums)(rows, layers);
    const all = build.cast(sums, first.dtype);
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
