// Functions whose textbook formulas would overflow or cancel somewhere.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { broadcastType, pointwise } from '../ir/pointwise.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { checkFloat, floatComposite, sameAsInput } from './composite.js';

/** From here on `x * x + 1` is `x * x` in any dtype, and `asinh` and `acosh` are `log(2 * x)`. */
const large = 2 ** 28;

/** `log1p(usual)`, or `log(2 * x)` where `x` is large. */
function inverseHyperbolic(x: Node, usual: Node): Node {
  const isLarge = build.lt(large, x);
  const logarithm = build.log1p(build.where(isLarge, build.sub(x, 1), usual));
  return build.where(isLarge, build.add(logarithm, Math.LN2), logarithm);
}

export const asinh = floatComposite('asinh', sameAsInput, ([x]) => {
  const [size, square] = [build.abs(x), build.mul(x, x)];
  const excess = build.div(square, build.add(1, build.sqrt(build.add(1, square))));
  return build.copysign(inverseHyperbolic(size, build.add(size, excess)), x);
});

export const acosh = floatComposite('acosh', sameAsInput, ([x]) => {
  const above = build.sub(x, 1);
  return inverseHyperbolic(x, build.add(above, build.mul(build.sqrt(above), build.sqrt(build.add(x, 1)))));
});

export const atanh = floatComposite('atanh', sameAsInput, ([x]) => {
  const size = build.abs(x);
  return build.copysign(build.mul(build.log1p(build.div(build.mul(size, 2), build.sub(1, size))), 0.5), x);
});

export const frac = floatComposite('frac', sameAsInput, ([x]) =>
  build.sub(x, makeNode(pointwise.trunc, [x], undefined)),
);

function broadcastFirst(inputs: readonly TensorType[], _: undefined, __: Shape, op: string): TensorType {
  for (const input of inputs) checkFloat(op, input);
  return broadcastType(op, inputs, inputs[0].dtype);
}

export const hypot = floatComposite('hypot', broadcastFirst, (inputs) => {
  const [a, b] = inputs.map((side) => build.abs(side));
  const longer = build.maximum(a, b);
  const constant = (value: number): Node => build.scalar(value, a.dtype);
  // A power of two keeps the squares in range, and rounds nothing.
  const [bound, down, up] = a.dtype === 'float64' ? [2 ** 500, 2 ** -600, 2 ** 600] : [2 ** 50, 2 ** -70, 2 ** 100];
  const scale = build.where(
    build.lt(bound, longer),
    constant(down),
    build.where(build.lt(longer, 1 / bound), constant(up), 1),
  );
  const [x, y] = [build.mul(a, scale), build.mul(b, scale)];
  const length = build.div(build.sqrt(build.add(build.mul(x, x), build.mul(y, y))), scale);
  // An infinity wins over a NaN.
  return build.where(build.or(build.eq(a, Infinity), build.eq(b, Infinity)), constant(Infinity), length);
});

export const logaddexp = floatComposite('logaddexp', broadcastFirst, ([a, b]) => {
  // Equal infinities have no difference.
  const gap = build.where(build.ne(a, b), build.abs(build.sub(a, b)), 0);
  return build.add(build.maximum(a, b), build.log1p(build.exp(build.neg(gap))));
});

/** Operands: the start, the end, the weight. It works from the nearer one, so that it meets both exactly. */
export const lerp = floatComposite('lerp', broadcastFirst, ([start, end, weight]) => {
  const isNearStart = build.lt(build.abs(weight), 0.5);
  const share = build.where(isNearStart, weight, build.sub(weight, 1));
  return build.add(build.where(isNearStart, start, end), build.mul(share, build.sub(end, start)));
});

storable([asinh, acosh, atanh, frac], { operands: 't' });
storable([hypot, logaddexp], { operands: 't[tn]' });
storable(lerp, { operands: 'tt[tn]' });
