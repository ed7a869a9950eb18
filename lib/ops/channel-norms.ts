// Norms of [batch, channels, ...positions], with a weight and a bias for each channel.
import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { formatShape } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { range } from '../support/collections.js';
import { inStoredOrder, perChannel } from './channels.js';
import { checkFloat, floatComposite } from './composite.js';
import { meanAlong } from './reductions.js';

export interface AffineAttrs {
  readonly hasWeight: boolean;
  readonly hasBias: boolean;
}

/** The vectors have passed `checkChannelVectors`. */
function inferChannelNorm(operands: readonly TensorType[]): TensorType {
  const [input] = operands;
  for (let at = 2; at < operands.length; at++) assumeEqual(operands[at].shape[0], input.shape[1]);
  return input;
}

/** A batch norm as `input * scale + shift`, from the operands after its input. */
export function scaleAndShift(
  [eps, mean, variance, ...affine]: readonly Node[],
  { hasWeight, hasBias }: AffineAttrs,
): [scale: Node, shift: Node] {
  const inverse = build.div(1, build.sqrt(build.add(variance, build.cast(eps, variance.dtype))));
  const scale = hasWeight ? build.mul(inverse, affine[0]) : inverse;
  return [scale, build.sub(hasBias ? affine[affine.length - 1] : 0, build.mul(mean, scale))];
}

/** Operands: the input, epsilon, the mean, the variance, then the weight and the bias where there is one. */
export const batchNorm = floatComposite<AffineAttrs>('batchNorm', inferChannelNorm, ([input, ...rest], { attrs }) =>
  inStoredOrder(input, (stored, firstAxis) => {
    const [scale, shift] = scaleAndShift(rest, attrs).map((vector) =>
      firstAxis === 1 ? vector : perChannel(vector, input.shape.length),
    );
    return build.add(build.mul(stored, scale), shift);
  }),
);

/** Operands: the input, epsilon, then the weight and the bias where there is one. */
export const groupNorm = floatComposite<AffineAttrs & { readonly groups: number }>(
  'groupNorm',
  (operands) => {
    // The channels are divided, so they cannot stay symbolic.
    assumeEqual(operands[0].shape[1], hintOf(operands[0].shape[1]));
    return inferChannelNorm(operands);
  },
  ([input, eps, ...affine], { attrs: { groups, hasWeight, hasBias }, shape }) => {
    const grouped = build.reshape(input, shape.toSpliced(1, 1, groups, hintOf(shape[1]) / groups));
    const dims = range(shape.length - 1, 2);
    const centred = build.sub(grouped, meanAlong(grouped, dims));
    const scale = build.div(1, build.sqrt(build.add(meanAlong(build.mul(centred, centred), dims), eps)));
    const normalised = build.reshape(build.mul(centred, scale), shape);
    const vectors = affine.map((vector) => perChannel(vector, shape.length));
    const weighted = hasWeight ? build.mul(normalised, vectors[0]) : normalised;
    return hasBias ? build.add(weighted, vectors[vectors.length - 1]) : weighted;
  },
);

export function checkChannelVectors(op: string, shape: readonly number[], vectors: readonly TensorType[]): void {
  if (shape.length < 2) throw new RangeError(`${op}: an input of ${formatShape(shape)} has no channels`);
  for (const vector of vectors) {
    checkFloat(op, vector);
    if (vector.shape.length !== 1 || vector.shape[0] !== shape[1])
      throw new RangeError(
        `${op}: ${formatShape(vector.shape)} is no vector for the channels of ${formatShape(shape)}`,
      );
  }
}

export function checkGroups(shape: readonly number[], groups: number): void {
  if (groups < 1 || shape[1] % groups !== 0)
    throw new RangeError(`groupNorm: the channels of ${formatShape(shape)} do not form ${groups} groups`);
}

export const affineAttrs = { hasWeight: is.flag, hasBias: is.flag };

export function affineOperands({ hasWeight, hasBias }: AffineAttrs): string {
  return 't'.repeat(Number(hasWeight) + Number(hasBias));
}

storable(batchNorm, {
  operands: (attrs) => `tntt${affineOperands(attrs)}`,
  attrs: affineAttrs,
  check: ([{ shape }, , ...vectors], _, __, op) => checkChannelVectors(op, shape, vectors),
});
storable(groupNorm, {
  operands: (attrs) => `tn${affineOperands(attrs)}`,
  attrs: { ...affineAttrs, groups: is.positive },
  check([{ shape }, , ...vectors], { groups }, _, op) {
    checkChannelVectors(op, shape, vectors);
    checkGroups(shape, groups);
  },
});
