import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { defineOp } from '../ir/registry.js';
import { expandsTo, formatShape } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { convolveBlocks, paddedToBlocks, productShape } from './block-product.js';
import { composite } from './composite.js';
import { asMatrices, matmulShape } from './linear.js';
import type { Window } from './window.js';

export interface ByteProductAttrs {
  /** Without it, the last operand is the zero point, as one uint8. */
  readonly zeroPoint?: number;
  /** Makes it a convolution, with operands and sizes as for `blockProduct`. The image is padded with its zero point. */
  readonly window?: Window;
}

export function byteOperands<T>(
  [left, ...rest]: readonly T[],
  attrs: ByteProductAttrs,
): { left: T; rights: T[]; zeroPoint?: T } {
  return attrs.zeroPoint === undefined
    ? { left, rights: rest.slice(0, -1), zeroPoint: rest.at(-1) }
    : { left, rights: rest };
}

/**
 * uint8 `[...batch, rows, depth]` less its zero point, times int8 right operands `[...batch, depth, columns]` that stand
 * side by side. Sums that int32 cannot hold wrap round.
 */
export const byteProduct = defineOp<ByteProductAttrs>({
  name: 'byteProduct',
  kind: 'matmul',
  isView: false,
  infer: (inputs, attrs, sizes) => ({
    shape: productShape(inputs[0], byteOperands(inputs, attrs).rights, sizes),
    dtype: 'int32',
  }),
  // float64 holds every such sum exactly.
  decompose({ inputs, attrs, sizes }) {
    const { left, rights, zeroPoint } = byteOperands(
      inputs.map((input) => build.cast(input, 'float64')),
      attrs,
    );
    const centred = build.sub(left, zeroPoint ?? attrs.zeroPoint ?? 0);
    const sums = attrs.window
      ? convolveBlocks(paddedToBlocks(centred), build.cat(rights, 1), attrs.window, sizes)
      : build.matmul(centred, ...rights);
    return build.cast(build.cast(sums, 'int64'), 'int32');
  },
});

/** Bytes or their zero point, 128 more or less if they are of the other dtype. */
export function shiftedTo(bytes: Node, dtype: 'uint8' | 'int8'): Node {
  return bytes.dtype === dtype ? bytes : build.cast(build.add(build.cast(bytes, 'int32'), 128), dtype);
}

/** The zero point of a left operand as `byteProduct` takes it, if it can. A number that may change would cost a launch. */
function singleZeroPoint({ dtype }: Node, given: Node | undefined): Node | number | undefined {
  const shift = dtype === 'int8' ? 128 : 0;
  if (given === undefined) return shift;
  if (given.kind === 'scalar') return typeof given.attrs.value === 'number' ? given.attrs.value + shift : undefined;
  return product(given.shape) === 1 ? shiftedTo(build.reshape(given, []), 'uint8') : undefined;
}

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

/** The operand in the dtype that `byteProduct` takes on its side, and the int32 zero point that goes with that. */
function prepared([operand, zeroPoint]: [Node, Node | undefined], side: number): [Node, Node | undefined] {
  const zero = zeroPoint && build.reshape(build.cast(zeroPoint, 'int32'), zeroPointShape(zeroPoint, operand, side));
  const [dtype, shift] = side === 0 ? (['uint8', 128] as const) : (['int8', -128] as const);
  if (operand.dtype === dtype) return [operand, zero];
  return [shiftedTo(operand, dtype), zero === undefined ? build.scalar(shift, 'int32') : build.add(zero, shift)];
}

/**
 * Operands: a, b, then the zero points that there are. Only a single one of `a` goes into the product itself, since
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
    const single = singleZeroPoint(...operandsOf(inputs, attrs)[0]);
    const products =
      typeof single === 'object'
        ? makeNode(byteProduct, [...asMatrices(left, right), single], {})
        : makeNode(byteProduct, asMatrices(left, right), { zeroPoint: single ?? 128 });
    let sums = build.reshape(products, matmulShape('matmulInteger', left.shape, right.shape));
    if (x !== undefined && single === undefined) {
      const columnSums = build.reduce('sum', build.cast(right, 'int32'), [depthDim(right, 1)]);
      sums = build.sub(sums, build.mul(build.sub(x, 128), columnSums));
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
