import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { defineOp } from '../ir/registry.js';
import { formatShape } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { times } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { isHalf, widened } from '../support/dtype.js';
import { composite } from './composite.js';
import { fixedShape } from './convolution.js';
import { linear, linearShape } from './linear.js';

/**
 * float32 [rows, depth] times int8 [depth, columns], whose levels are scaled in equal groups by [groups, columns]. As
 * uint8 [depth / 2, columns], the right operand holds the nibbles of `nibbleLinear`.
 */
export const scaledMatmul = defineOp<undefined>({
  name: 'scaledMatmul',
  kind: 'matmul',
  isView: false,
  infer: ([left, right]) => ({ shape: [left.shape[0], right.shape[1]], dtype: left.dtype }),
});

function checkScales(op: string, { shape: [outputs, inputs] }: TensorType, { shape }: TensorType): void {
  const [, groups = 1] = shape;
  const divides = hintOf(groups) > 0 && assumeEqual(inputs, times(groups, Math.floor(hintOf(inputs) / hintOf(groups))));
  if (shape.length < 1 || shape.length > 2 || !assumeEqual(shape[0], outputs) || !divides) {
    throw new RangeError(
      `${op}: scales of ${formatShape(shape)} do not fit a weight of ${formatShape([outputs, inputs])}. ` +
        'They are [outputs], or [outputs, groups] where the groups divide the inputs',
    );
  }
}

/** Operands: the input, the weight as [outputs, inputs], its scales, an optional bias. */
export const quantizedLinear = composite(
  'quantizedLinear',
  ([input, weight, scales, bias], _, __, op) => {
    if (weight.dtype !== 'int8') throw new TypeError(`${op}: the weight must be int8, not ${weight.dtype}`);
    for (const [name, operand] of Object.entries({ input, scales, bias })) {
      if (operand !== undefined && operand.dtype !== 'float32' && !isHalf(operand.dtype))
        throw new TypeError(`${op}: the ${name} must be float32 or a 16-bit float, not ${operand.dtype}`);
    }
    if (weight.shape.length !== 2)
      throw new RangeError(`${op}: the weight must be [outputs, inputs], not ${formatShape(weight.shape)}`);
    checkScales(op, weight, scales);
    return { shape: linearShape(op, input, weight, bias), dtype: input.dtype };
  },
  (operands, { shape, dtype }) => {
    const weight = operands[1];
    const [input, scales, bias] = operands.toSpliced(1, 1).map((each) => build.cast(each, widened(each.dtype)));
    const [outputs, groups = 1] = scales.shape;
    // A scale for a whole row waits until after the sum, so the product is a plain linear that can join its siblings.
    const products =
      groups === 1
        ? build.mul(makeNode(linear, [input, weight], { quantized: true }), build.reshape(scales, [outputs]))
        : build.reshape(
            makeNode(
              scaledMatmul,
              [build.asMatrix(input), build.transpose(weight), build.transpose(scales)],
              undefined,
            ),
            shape,
          );
    return build.cast(bias === undefined ? products : build.add(products, bias), dtype);
  },
);

storable(quantizedLinear, { operands: 'tttt?' });

/** A group of nibbles has a multiple of this many. */
export const nibbleRun = 16;

/**
 * `quantizedLinear` in float32 with no bias, where each uint8 of the weight holds two levels from -8 to 7, each plus 8,
 * the first in its low half. The scales are [outputs, groups].
 */
export const nibbleLinear = composite(
  'linear.nibbles',
  ([input, weight, scales], _, __, op) => {
    if (input.dtype !== 'float32' || weight.dtype !== 'uint8' || scales.dtype !== 'float32')
      throw new TypeError(`${op}: cannot multiply ${input.dtype} by ${weight.dtype} with ${scales.dtype} scales`);
    const [[outputs, bytes], [rows, groups]] = [fixedShape(weight), fixedShape(scales)];
    const areMatrices = weight.shape.length === 2 && scales.shape.length === 2;
    if (!areMatrices || rows !== outputs || ((2 * bytes) / groups) % nibbleRun !== 0) {
      throw new RangeError(
        `${op}: scales of ${formatShape(scales.shape)} do not fit 4-bit weights of ${formatShape(weight.shape)}`,
      );
    }
    const unpacked = { shape: [outputs, 2 * bytes], dtype: input.dtype };
    return { shape: linearShape(op, input, unpacked, undefined), dtype: input.dtype };
  },
  ([input, weight, scales], { shape }) => {
    const operands = [build.asMatrix(input), build.transpose(weight), build.transpose(scales)];
    return build.reshape(makeNode(scaledMatmul, operands, undefined), shape);
  },
);

storable(nibbleLinear, { operands: 'ttt' });
