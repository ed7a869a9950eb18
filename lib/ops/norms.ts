import * as build from '../ir/build.js';
import type { Node, Op } from '../ir/node.js';
import { assumeEndsIn, formatShape } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { range } from '../support/collections.js';
import { affineAttrs, affineOperands } from './channel-norms.js';
import { checkFloat, floatComposite, sameAsInput } from './composite.js';
import { meanAlong } from './reductions.js';

/** One dimension, or none for a tensor that has none. */
interface Along {
  readonly dims: readonly number[];
}

function lessPeak(input: Node, dims: readonly number[]): Node {
  return build.sub(input, build.reduce('max', input, dims));
}

export const softmax = floatComposite<Along>('softmax', sameAsInput, ([input], { attrs: { dims } }) => {
  const weights = build.exp(lessPeak(input, dims));
  return build.div(weights, build.reduce('sum', weights, dims));
});

export const logSoftmax = floatComposite<Along>('logSoftmax', sameAsInput, ([input], { attrs: { dims } }) => {
  const shifted = lessPeak(input, dims);
  return build.sub(shifted, build.log(build.reduce('sum', build.exp(shifted), dims)));
});

export interface NormAttrs {
  /** How many trailing dimensions are normalised. */
  readonly rank: number;
  readonly hasWeight: boolean;
  readonly hasBias: boolean;
}

/** Operands: the input, epsilon, then the weight and the bias where there is one. */
function norm(name: string, centre: (input: Node, dims: readonly number[]) => Node): Op<NormAttrs> {
  return floatComposite<NormAttrs>(
    name,
    (inputs, { rank }) => {
      const { shape } = inputs[0];
      for (let i = 2; i < inputs.length; i++) {
        checkFloat(name, inputs[i]);
        if (inputs[i].shape.length === rank && assumeEndsIn(shape, inputs[i].shape)) continue;
        throw new RangeError(
          `${name}: a weight or bias is ${formatShape(inputs[i].shape)}, not ${formatShape(shape.slice(-rank))}`,
        );
      }
      return inputs[0];
    },
    ([input, eps, ...affine], { attrs: { rank, hasWeight, hasBias } }) => {
      const dims = range(rank, input.shape.length - rank);
      const centred = centre(input, dims);
      const scale = build.div(1, build.sqrt(build.add(meanAlong(build.mul(centred, centred), dims), eps)));
      const normalised = build.mul(centred, scale);
      const weighted = hasWeight ? build.mul(normalised, affine[0]) : normalised;
      return hasBias ? build.add(weighted, affine[affine.length - 1]) : weighted;
    },
  );
}

export const layerNorm = norm('layerNorm', (input, dims) => build.sub(input, meanAlong(input, dims)));

export const rmsNorm = norm('rmsNorm', (input) => input);

storable([softmax, logSoftmax], {
  operands: 't',
  attrs: { dims: (dims, rank) => is.listOf(is.dim, Math.min(rank, 1))(dims, rank) },
});
storable([layerNorm, rmsNorm], {
  operands: (attrs) => `tn${affineOperands(attrs)}`,
  attrs: { ...affineAttrs, rank: (count, rank) => is.between(1, rank)(count, rank) },
});
