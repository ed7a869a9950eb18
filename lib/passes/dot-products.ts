import * as build from '../ir/build.js';
import { matmul } from '../ir/primitives.js';
import { rule } from './pass.js';

/** A product with one column would use one lane of a register tile. As a sum along each row it uses them all, and fuses. */
export const dotProducts = rule('dot-products', (node) => {
  if (node.op !== matmul || node.inputs.length !== 2 || node.shape.at(-1) !== 1) return undefined;
  const [left, right] = node.inputs;
  const products = build.mul(left, build.cast(build.transpose(right), left.dtype));
  return build.reduce('sum', products, [left.shape.length - 1]);
});
