import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Op } from '../ir/node.js';
import { checkIndexType } from '../ir/primitives.js';
import { assumeSameShape, formatShape, formatType } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import type { Signature } from '../ir/signature.js';
import { minus } from '../ir/size.js';
import { isHalf } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { checkFloat, composite, opaque } from './composite.js';

export const bagModes = ['sum', 'mean', 'max'] as const;

export interface BagAttrs {
  readonly mode: (typeof bagModes)[number];
  readonly hasOffsets: boolean;
  readonly includeLastOffset: boolean;
  readonly weighted: boolean;
  /** The table has 16-bit floats, or bytes with a scale for each row, and the result is float32. */
  readonly narrow?: 'half' | 'scaled';
}

export interface BagsAttrs extends BagAttrs {
  readonly count: number;
}

const op = 'embeddingBag';

export interface BagOperands<T> {
  readonly input: T;
  readonly weight: T;
  /** The padding index, or -1. */
  readonly padding: T;
  readonly offsets: T | undefined;
  readonly samples: T | undefined;
  readonly scales: T | undefined;
}

/** One table's operands come in the order of these fields, without those that it lacks. */
function nameOperands<T>([input, weight, padding, ...rest]: readonly T[], attrs: BagAttrs): BagOperands<T> {
  const present = [attrs.hasOffsets, attrs.weighted, attrs.narrow === 'scaled'];
  const [offsets, samples, scales] = present.map((has) => (has ? rest.shift() : undefined));
  return { input, weight, padding, offsets, samples, scales };
}

function pooledDType({ weight, scales }: BagOperands<TensorType>, { narrow }: BagAttrs): DType {
  if (scales === undefined) {
    if (weight.dtype === 'int8') throw new TypeError(`${op}: an int8 weight needs scales`);
    checkFloat(op, weight);
    if (narrow === undefined) return weight.dtype;
    if (!isHalf(weight.dtype)) throw new TypeError(`${op}: cannot pool a ${weight.dtype} weight as float32`);
  } else if (weight.dtype !== 'int8' || scales.dtype !== 'float32') {
    throw new TypeError(`${op}: takes float32 scales for an int8 weight, not ${scales.dtype} for ${weight.dtype}`);
  } else if (!assumeSameShape(scales.shape, weight.shape.slice(0, 1))) {
    const shapes = `${formatShape(scales.shape)}, and the weight ${formatShape(weight.shape)}`;
    throw new RangeError(`${op}: needs a scale for each row, but the scales are ${shapes}`);
  }
  return 'float32';
}

function bagType(operands: BagOperands<TensorType>, attrs: BagAttrs): TensorType {
  const { input, weight, offsets, samples } = operands;
  checkIndexType(op, input);
  const dtype = pooledDType(operands, attrs);
  if (weight.shape.length !== 2)
    throw new RangeError(`${op}: the weight is ${formatShape(weight.shape)}, not a matrix`);
  if (input.shape.length !== (attrs.hasOffsets ? 1 : 2)) {
    const given = `${formatShape(input.shape)} ${attrs.hasOffsets ? 'with' : 'without'} offsets`;
    throw new RangeError(`${op}: takes a vector of indices with offsets, or a matrix without, not ${given}`);
  }
  if (samples !== undefined) {
    if (samples.dtype !== dtype) {
      const other = attrs.narrow === undefined ? 'weight' : 'result';
      throw new TypeError(`${op}: perSampleWeights are ${samples.dtype}, and the ${other} ${dtype}`);
    }
    if (!assumeSameShape(samples.shape, input.shape)) {
      throw new RangeError(
        `${op}: perSampleWeights are ${formatShape(samples.shape)}, and the input ${formatShape(input.shape)}`,
      );
    }
  }
  if (offsets === undefined) return { shape: [input.shape[0], weight.shape[1]], dtype };
  checkIndexType(op, offsets);
  if (offsets.shape.length !== 1)
    throw new RangeError(`${op}: the offsets are ${formatShape(offsets.shape)}, not a vector`);
  if (attrs.includeLastOffset && offsets.shape[0] === 0)
    throw new RangeError(`${op}: includeLastOffset needs at least one offset`);
  return { shape: [minus(offsets.shape[0], Number(attrs.includeLastOffset)), weight.shape[1]], dtype };
}

/** The operands of `embeddingBags`, table by table. */
export function bagGroups<T>(operands: readonly T[], attrs: BagsAttrs): BagOperands<T>[] {
  const each = operands.length / attrs.count;
  return Array.from({ length: attrs.count }, (_, at) =>
    nameOperands(operands.slice(at * each, (at + 1) * each), attrs),
  );
}

/** `count` groups of the operands of `embeddingBag`, whose tables have one dtype and results one type. It stacks those. */
export const embeddingBags = opaque<BagsAttrs>('embeddingBags', (inputs, attrs) => {
  const [first, ...others] = bagGroups(inputs, attrs).map((group) => bagType(group, attrs));
  const odd = others.find(({ shape, dtype }) => dtype !== first.dtype || !assumeSameShape(shape, first.shape));
  if (odd) throw new RangeError(`embeddingBags: cannot stack ${formatType(first)} and ${formatType(odd)}`);
  return { shape: [attrs.count, ...first.shape], dtype: first.dtype };
});

const oneBag = (name: string): Op<BagAttrs> =>
  composite<BagAttrs>(
    name,
    (inputs, attrs) => bagType(nameOperands(inputs, attrs), attrs),
    (inputs, { attrs, shape }) => build.reshape(makeNode(embeddingBags, inputs, { ...attrs, count: 1 }), shape),
  );

export const embeddingBag = oneBag(op);

/** The same with `narrow`, which a stored `embeddingBag` does not have. */
export const narrowEmbeddingBag = oneBag('narrowEmbeddingBag');

const signature: Signature<BagAttrs> = {
  operands: ({ hasOffsets, weighted, narrow }) =>
    `ttn${'t'.repeat(Number(hasOffsets) + Number(weighted) + Number(narrow === 'scaled'))}`,
  attrs: { mode: is.oneOf(bagModes), hasOffsets: is.flag, includeLastOffset: is.flag, weighted: is.flag },
  check(_, { mode, hasOffsets, includeLastOffset, weighted }) {
    if ((weighted && mode !== 'sum') || (includeLastOffset && !hasOffsets))
      throw new TypeError(`${op}: has options that do not go together`);
  },
};

storable(embeddingBag, signature);
storable(narrowEmbeddingBag, { ...signature, attrs: { ...signature.attrs, narrow: is.oneOf(['half', 'scaled']) } });
