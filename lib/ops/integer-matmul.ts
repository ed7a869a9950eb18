import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { defineOp } from '../ir/registry.js';
import { expandsTo, formatShape } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { composite } from './composite.js';
import { asMatrices, matmulShape } from './linear.js';

/** uint8 [...batch, rows, depth] times int8 [...batch, depth, columns]. Sums that int32 cannot hold wrap round. */
export const byteMatmul = defineOp<undefined>({
  name: 'byteMatmul',
  kind: 'matmul',
  isView: false,
  infer: ([left, right]) => ({ shape: left.shape.with(-1, right.shape[right.shape.length - 1]), dtype: 'int32' }),
  // float64 holds every such sum exactly.
  decompose({ inputs: [left, right] }) {
    const sums = build.matmul(build.cast(left, 'float64'), build.cast(right, 'float64'));
    return build.cast(build.cast(sums, 'int64'), 'int32');
  },
});

interface IntegerMatmulAttrs {
  readonly aHasZeroPoint: boolean;
  readonly bHasZeroPoint: boolean;
}

function operandsOf<T>([a, b, ...zeroPoints]: readonly T[], attrs: IntegerMatmulAttrs): [T, T | undefined][] {
  return [
    [a, attrs.aHasZeroPoint ? zeroPoints[0] : undefined],
    [b, attrs.bHasZeroPoint ? zeroPoints.at(-1) : undefined],
  ];
}

/** A vector for the rows of `a` stands upright. */
function zeroPointShape({ shape }: TensorType, operand: TensorType, side: number): Shape {
  return side === 0 && shape.length === 1 && operand.shape.length > 1 ? [...shape, 1] : shape;
}

function depthDim({ shape }: TensorType, side: number): number {
  return Math.max(shape.length - 1 - side, 0);
}

function checkOperand([operand, zeroPoint]: [TensorType, TensorType | undefined], side: number): void {
  const [name, lines] = side === 0 ? ['a', 'row'] : ['b', 'column'];
  if (operand.dtype !== 'uint8' && operand.dtype !== 'int8')
    throw new TypeError(`matmulInteger: ${name} must be uint8 or int8, not ${operand.dtype}`);
  if (zeroPoint === undefined) return;
  if (!expandsTo(zeroPointShape(zeroPoint, operand, side), operand.shape.with(depthDim(operand, side), 1))) {
    throw new RangeError(
      `matmulInteger: ${name}ZeroPoint of ${formatShape(zeroPoint.shape)} is neither one value ` +
        `nor one for each ${lines} of ${formatShape(operand.shape)}`,
    );
  }
}

/** The operand in the dtype that `byteMatmul` takes on its side, and the int32 zero point that goes with that. */
function prepared([operand, zeroPoint]: [Node, Node | undefined], side: number): [Node, Node | undefined] {
  const zero = zeroPoint && build.reshape(build.cast(zeroPoint, 'int32'), zeroPointShape(zeroPoint, operand, side));
  const [dtype, shift] = side === 0 ? (['uint8', 128] as const) : (['int8', -128] as const);
  if (operand.dtype === dtype) return [operand, zero];
  const shifted = build.cast(build.add(build.cast(operand, 'int32'), shift), dtype);
  return [shifted, zero === undefined ? build.scalar(shift, 'int32') : build.add(zero, shift)];
}

/**
 * Operands: a, b, then the zero points that there are. Those stay out of the product itself, since
 * (a - x)(b - y) = ab - x sum(b) - y sum(a - x), which holds in wrapping arithmetic too. A weight is summed only once.
 */
export const matmulInteger = composite<IntegerMatmulAttrs>(
  'matmulInteger',
  (inputs, attrs, _, op) => {
    const shape = matmulShape(op, inputs[0].shape, inputs[1].shape);
    operandsOf(inputs, attrs).forEach(checkOperand);
    return { shape, dtype: 'int32' };
  },
  (inputs, { attrs, shape }) => {
    const [[a, x], [b, y]] = operandsOf(inputs, attrs).map(prepared);
    const left = a.shape.length === 1 ? build.asMatrix(a) : a;
    const right = b.shape.length === 1 ? build.reshape(b, [...b.shape, 1]) : b;
    const products = makeNode(byteMatmul, asMatrices(left, right), undefined);
    let sums = build.reshape(products, matmulShape('matmulInteger', left.shape, right.shape));
    if (x !== undefined) {
      sums = build.sub(sums, build.mul(x, build.reduce('sum', build.cast(right, 'int32'), [depthDim(right, 1)])));
    }
    if (y !== undefined) {
      const wide = build.cast(left, 'int32');
      const rowSums = build.reduce('sum', x ? build.sub(wide, x) : wide, [depthDim(left, 0)]);
      // The first operand is computed first, so this sum can be the product's epilogue.
      sums = build.add(build.mul(build.neg(y), rowSums), sums);
    }
    return build.reshape(sums, shape);
  },
);

storable(matmulInteger, {
  operands: ({ aHasZeroPoint, bHasZeroPoint }) => `tt${'[tn]'.repeat(Number(aHasZeroPoint) + Number(bHasZeroPoint))}`,
  attrs: { aHasZeroPoint: is.flag, bHasZeroPoint: is.flag },
});
