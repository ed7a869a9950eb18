import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { checkIndexType } from '../ir/primitives.js';
import { assumeSameShape, formatShape, formatType } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { minus } from '../ir/size.js';
import { checkFloat, composite, opaque } from './composite.js';

export const bagModes = ['sum', 'mean', 'max'] as const;

export interface BagAttrs {
  readonly mode: (typeof bagModes)[number];
  readonly hasOffsets: boolean;
  readonly includeLastOffset: boolean;
  readonly weighted: boolean;
}

export interface BagsAttrs extends BagAttrs {
  readonly count: number;
}

const op = 'embeddingBag';

function bagType([input, weight, , ...rest]: readonly TensorType[], attrs: BagAttrs): TensorType {
  checkIndexType(op, input);
  checkFloat(op, weight);
  if (weight.shape.length !== 2)
    throw new RangeError(`${op}: the weight is ${formatShape(weight.shape)}, not a matrix`);
  if (input.shape.length !== (attrs.hasOffsets ? 1 : 2)) {
    const given = `${formatShape(input.shape)} ${attrs.hasOffsets ? 'with' : 'without'} offsets`;
    throw new RangeError(`${op}: takes a vector of indices with offsets, or a matrix without, not ${given}`);
  }
  if (attrs.weighted) {
    const samples = rest[rest.length - 1];
    if (samples.dtype !== weight.dtype)
      throw new TypeError(`${op}: perSampleWeights are ${samples.dtype}, and the weight ${weight.dtype}`);
    if (!assumeSameShape(samples.shape, input.shape)) {
      throw new RangeError(
        `${op}: perSampleWeights are ${formatShape(samples.shape)}, and the input ${formatShape(input.shape)}`,
      );
    }
  }
  if (!attrs.hasOffsets) return { shape: [input.shape[0], weight.shape[1]], dtype: weight.dtype };
  const [offsets] = rest;
  checkIndexType(op, offsets);
  if (offsets.shape.length !== 1)
    throw new RangeError(`${op}: the offsets are ${formatShape(offsets.shape)}, not a vector`);
  if (attrs.includeLastOffset && offsets.shape[0] === 0)
    throw new RangeError(`${op}: includeLastOffset needs at least one offset`);
  return { shape: [minus(offsets.shape[0], Number(attrs.includeLastOffset)), weight.shape[1]], dtype: weight.dtype };
}

/** The operands of `embeddingBags`, table by table. */
export function bagGroups<T>(operands: readonly T[], count: number): T[][] {
  const each = operands.length / count;
  return Array.from({ length: count }, (_, table) => operands.slice(table * each, (table + 1) * each));
}

/** `count` groups of the operands of `embeddingBag`, whose results have one type. It gives those results stacked. */
export const embeddingBags = opaque<BagsAttrs>('embeddingBags', (inputs, attrs) => {
  const [first, ...others] = bagGroups(inputs, attrs.count).map((group) => bagType(group, attrs));
  const odd = others.find(({ shape, dtype }) => dtype !== first.dtype || !assumeSameShape(shape, first.shape));
  if (odd) throw new RangeError(`embeddingBags: cannot stack ${formatType(first)} and ${formatType(odd)}`);
  return { shape: [attrs.count, ...first.shape], dtype: first.dtype };
});

/** Operands: the indices, the weight, the padding index or -1, then offsets and sample weights where there are any. */
export const embeddingBag = composite<BagAttrs>(op, bagType, (inputs, { attrs, shape }) =>
  build.reshape(makeNode(embeddingBags, inputs, { ...attrs, count: 1 }), shape),
);

storable(embeddingBag, {
  operands: ({ hasOffsets, weighted }) => `ttn${'t'.repeat(Number(hasOffsets) + Number(weighted))}`,
  attrs: { mode: is.oneOf(bagModes), hasOffsets: is.flag, includeLastOffset: is.flag, weighted: is.flag },
  check(_, { mode, hasOffsets, includeLastOffset, weighted }) {
    if ((weighted && mode !== 'sum') || (includeLastOffset && !hasOffsets))
      throw new TypeError(`${op}: has options that do not go together`);
  },
});
