import { sameItems } from '../support/collections.js';
import { isFloat } from '../support/dtype.js';
import { checkTensor } from '../tensor/apply.js';
import { checkArity, checkFlag, checkInteger, checkNumber, checkOptions } from '../tensor/arguments.js';
import { cat, full, linear, scaledDotProductAttention, where } from '../tensor/index.js';
import type { DType, Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import { constant, normal, uniform } from './initial.js';
import { Linear } from './linear.js';
import { biasFor, Module } from './module.js';

const layer = 'MultiheadAttention';

export interface MultiheadAttentionOptions {
  /** Does nothing, as in PyTorch's evaluation mode. */
  dropout?: number;
  /** With `false` the projections have no bias. */
  bias?: boolean;
  /** Adds a learned key and value after the others. */
  addBiasKv?: boolean;
  /** Adds a key and a value of zeros after those. */
  addZeroAttn?: boolean;
  /** The features of the keys. By default `embedDim`. */
  kdim?: number;
  /** The features of the values. By default `embedDim`. */
  vdim?: number;
  /** Takes and gives [batch, positions, features], and not [positions, batch, features]. */
  batchFirst?: boolean;
}

/** A bool mask is true where a query may not look. A float one is added to the scores. */
export interface AttendOptions {
  /** [batch, keys] */
  keyPaddingMask?: Tensor;
  /** [queries, keys] or [batch * heads, queries, keys] */
  attnMask?: Tensor;
  /** Hides from each query the keys after its own position. */
  isCausal?: boolean;
  /** By default true. With `false` the scores are never stored, which is faster. */
  needWeights?: boolean;
  /** With `false` the weights have a dimension for the heads. */
  averageAttnWeights?: boolean;
}

const show = ({ shape }: Tensor): string => `[${shape.join(', ')}]`;

/** Xavier's, which keeps the variance of what it projects. */
function projection(outputs: number, inputs: number): Tensor {
  return uniform(layer, [outputs, inputs], Math.sqrt(6 / (outputs + inputs)));
}

/** As what is added to the scores. */
function additive(name: string, mask: Tensor, shapes: readonly (readonly number[])[], dtype: DType): Tensor {
  if (!shapes.some((shape) => sameItems(shape, checkTensor(layer, mask).shape)))
    throw new RangeError(
      `${layer}: ${name} is ${show(mask)}, not ${shapes.map((shape) => `[${shape.join(', ')}]`).join(' or ')}`,
    );
  if (mask.dtype === 'bool') return where(mask, -Infinity, 0).to(dtype);
  if (!isFloat(mask.dtype)) throw new TypeError(`${layer}: ${name} must be bool or floating-point, not ${mask.dtype}`);
  return mask.to(dtype);
}

/** Its fields are spelt as the keys of PyTorch's checkpoints are. */
export class MultiheadAttention extends Module {
  /** [3 * embedDim, embedDim]. Where `kdim` or `vdim` differs from `embedDim`, the next three take its place. */
  in_proj_weight: Tensor | undefined;
  q_proj_weight: Tensor | undefined;
  k_proj_weight: Tensor | undefined;
  v_proj_weight: Tensor | undefined;
  in_proj_bias: Tensor | undefined;
  bias_k: Tensor | undefined;
  bias_v: Tensor | undefined;
  out_proj: Linear;
  readonly embedDim: number;
  readonly numHeads: number;
  readonly kdim: number;
  readonly vdim: number;
  readonly addZeroAttn: boolean;
  readonly batchFirst: boolean;

  constructor(embedDim: number, numHeads: number, options?: MultiheadAttentionOptions) {
    super();
    checkArity(layer, arguments, 3);
    const {
      dropout = 0,
      bias = true,
      addBiasKv = false,
      addZeroAttn = false,
      kdim = embedDim,
      vdim = embedDim,
      batchFirst = false,
    } = checkOptions(layer, options, ['dropout', 'bias', 'addBiasKv', 'addZeroAttn', 'kdim', 'vdim', 'batchFirst']);
    this.embedDim = checkInteger(layer, 'embedDim', embedDim);
    this.numHeads = checkInteger(layer, 'numHeads', numHeads);
    if (embedDim < 1 || numHeads < 1 || embedDim % numHeads !== 0)
      throw new RangeError(`${layer}: ${embedDim} features do not form ${numHeads} heads`);
    if (!(checkNumber(layer, 'dropout', dropout) >= 0 && dropout <= 1))
      throw new RangeError(`${layer}: dropout must be from 0 to 1, not ${dropout}`);
    this.kdim = checkInteger(layer, 'kdim', kdim);
    this.vdim = checkInteger(layer, 'vdim', vdim);
    this.addZeroAttn = checkFlag(layer, 'addZeroAttn', addZeroAttn);
    this.batchFirst = checkFlag(layer, 'batchFirst', batchFirst);

    if (kdim === embedDim && vdim === embedDim) {
      this.in_proj_weight = projection(3 * embedDim, embedDim);
    } else {
      this.q_proj_weight = projection(embedDim, embedDim);
      this.k_proj_weight = projection(embedDim, kdim);
      this.v_proj_weight = projection(embedDim, vdim);
    }
    this.out_proj = new Linear(embedDim, embedDim, { bias: checkFlag(layer, 'bias', bias) });
    if (bias) {
      this.in_proj_bias = constant(layer, [3 * embedDim], 0);
      this.out_proj.bias = constant(layer, [embedDim], 0);
    }
    if (checkFlag(layer, 'addBiasKv', addBiasKv)) {
      this.bias_k = normal(layer, [1, 1, embedDim], 1 / Math.sqrt(embedDim));
      this.bias_v = normal(layer, [1, 1, embedDim], 1 / Math.sqrt(embedDim));
    }
  }

  /** Gives the output, and unless `needWeights` is false the attention weights, as [batch, queries, keys]. */
  forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    options?: AttendOptions & { needWeights?: true },
  ): [output: Tensor, weights: Tensor];
  forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    options?: AttendOptions,
  ): [output: Tensor, weights: Tensor | undefined];
  forward(query: Tensor, key: Tensor, value: Tensor, options?: AttendOptions): [Tensor, Tensor | undefined] {
    checkArity(layer, arguments, 4);
    noteModule(this);
    const checked = checkOptions(layer, options, [
      'keyPaddingMask',
      'attnMask',
      'isCausal',
      'needWeights',
      'averageAttnWeights',
    ]);
    const { isCausal = false, needWeights = true, averageAttnWeights = true } = checked;
    for (const [name, flag] of Object.entries({ isCausal, needWeights, averageAttnWeights }))
      checkFlag(layer, name, flag);
    this.#checkInputs(query, key, value);
    const isBatched = query.ndim === 3;
    const swapped = (x: Tensor): Tensor => (this.batchFirst ? x : x.transpose(0, 1));
    const [queries, ownKeys, ownValues] = this.#project(query, key, value).map((x) =>
      this.#heads(isBatched ? swapped(x) : x.unsqueeze(0)),
    );
    const [keys, values] = [this.#extended(ownKeys, this.bias_k), this.#extended(ownValues, this.bias_v)];

    // The added keys are hidden from no query, which takes a mask.
    const added = keys.size(2) - ownKeys.size(2);
    const masksCausally = isCausal && (needWeights || added > 0);
    const ownMask = this.#mask(queries, ownKeys, isBatched, { ...checked, isCausal: masksCausally });
    const mask = added > 0 ? ownMask?.pad([0, added]) : ownMask;
    let weights: Tensor | undefined;
    if (needWeights) {
      const scores = queries.mul(1 / Math.sqrt(queries.size(-1))).matmul(keys.transpose(2, 3));
      weights = (mask === undefined ? scores : scores.add(mask)).softmax(-1);
    }
    const attended =
      weights?.matmul(values) ??
      scaledDotProductAttention(queries, keys, values, { attnMask: mask, isCausal: isCausal && !masksCausally });
    const output = this.out_proj.forward(attended.transpose(1, 2).flatten(2));
    const shown = averageAttnWeights ? weights?.mean(1) : weights;
    return isBatched ? [swapped(output), shown] : [output.squeeze(0), shown?.squeeze(0)];
  }

  /** @internal */
  override takesHalfFloats(field: string): boolean {
    return field.endsWith('_weight');
  }

  #checkInputs(query: Tensor, key: Tensor, value: Tensor): void {
    const [q, k, v] = [query, key, value].map((x) => checkTensor(layer, x).shape);
    const batch = this.batchFirst ? 0 : 1;
    const fits =
      (q.length === 2 || (q.length === 3 && q[batch] === k[batch])) &&
      k.length === q.length &&
      sameItems(k.slice(0, -1), v.slice(0, -1)) &&
      sameItems([q.at(-1), k.at(-1), v.at(-1)], [this.embedDim, this.kdim, this.vdim]);
    if (fits) return;
    throw new RangeError(
      `${layer}: a query of ${show(query)}, a key of ${show(key)} and a value of ${show(value)} are not ` +
        `[${this.batchFirst ? 'batch?, positions' : 'positions, batch?'}, features] with ${this.embedDim}, ${this.kdim} and ${this.vdim} features`,
    );
  }

  #project(query: Tensor, key: Tensor, value: Tensor): Tensor[] {
    const [packed, bias] = [this.in_proj_weight, biasFor(query, this.in_proj_bias)];
    if (packed !== undefined && query === key && key === value) return linear(query, packed, bias).chunk(3, -1);
    const weights = packed?.chunk(3) ?? ([this.q_proj_weight, this.k_proj_weight, this.v_proj_weight] as Tensor[]);
    const biases = bias?.chunk(3);
    return [query, key, value].map((input, at) => linear(input, weights[at], biases?.[at]));
  }

  /** From [batch, positions, features] to [batch, heads, positions, features of a head]. */
  #heads(x: Tensor): Tensor {
    return x.unflatten(2, [this.numHeads, -1]).transpose(1, 2);
  }

  #extended(heads: Tensor, learned: Tensor | undefined): Tensor {
    const all = learned
      ? cat([heads, this.#heads(learned.to(heads.dtype)).expand([heads.size(0), -1, -1, -1])], 2)
      : heads;
    return this.addZeroAttn ? all.pad([0, 0, 0, 1]) : all;
  }

  /** The sum of the masks, in a shape that broadcasts over the scores. */
  #mask(
    queries: Tensor,
    keys: Tensor,
    isBatched: boolean,
    { attnMask, keyPaddingMask, isCausal }: AttendOptions,
  ): Tensor | undefined {
    const [[batch, heads, rows], columns, { dtype, device }] = [queries.shape, keys.size(2), queries];
    const masks: Tensor[] = [];
    if (attnMask !== undefined) {
      const mask = additive(
        'attnMask',
        attnMask,
        [
          [rows, columns],
          [batch * heads, rows, columns],
        ],
        dtype,
      );
      masks.push(mask.ndim === 3 ? mask.unflatten(0, [-1, heads]) : mask);
    }
    if (keyPaddingMask !== undefined) {
      const mask = additive('keyPaddingMask', keyPaddingMask, [isBatched ? [batch, columns] : [columns]], dtype);
      masks.push(mask.unsqueeze(-2).unsqueeze(-2));
    }
    if (isCausal === true) masks.push(full([rows, columns], -Infinity, { dtype, device }).triu(1));
    return masks.length === 0 ? undefined : masks.reduce((sum, mask) => sum.add(mask));
  }
}
