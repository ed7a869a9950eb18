// `quantize: 'int8'`: 8-bit weights for any model's linear layers. The math stays in float32.
import { setImmediate } from 'node:timers/promises';
import { Embedding, Linear } from '../nn/index.js';
import type { Module } from '../nn/index.js';
import { checkChoice } from '../tensor/arguments.js';
import { cat, embedding, quantizedLinear } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { fieldsIn } from './submodules.js';

export type Quantization = 'int8';

/** A matrix as `weight`, int8 [rows, columns], times `scales`, float32 [rows, groups], for equal runs of each row. */
interface Quantized {
  readonly weight: Tensor;
  readonly scales: Tensor;
}

/** A matrix is converted so many elements at a time, which bounds the memory for that and keeps it in the cache. */
const blockElements = 1 << 18;

/**
 * A table that is also a model's head has a scale for each run of so many. The last hidden state has a few huge
 * features, which magnify its errors: with one scale a row, GPT-2's perplexity rises by 5%.
 */
const tableGroupSize = 32;

class QuantizedLinear extends Linear {
  scales: Tensor;

  constructor({ weight, scales }: Quantized, bias: Tensor | undefined) {
    super(weight.size(1), weight.size(0), { bias: false });
    this.weight = weight;
    this.scales = scales;
    this.bias = bias;
  }

  override forward(input: Tensor): Tensor {
    return quantizedLinear(input, this.weight, this.scales, this.bias);
  }
}

class QuantizedEmbedding extends Embedding {
  scales: Tensor;

  constructor({ weight, scales }: Quantized) {
    super(weight.size(0), weight.size(1));
    this.weight = weight;
    this.scales = scales;
  }

  override forward(indices: Tensor): Tensor {
    const groups = embedding(indices, this.weight).unflatten(-1, [this.scales.size(1), -1]);
    return groups.mul(embedding(indices, this.scales).unsqueeze(-1)).flatten(-2);
  }
}

export function checkQuantization(op: string, quantize: Quantization | undefined): void {
  if (quantize !== undefined) checkChoice(op, 'quantize', quantize, ['int8']);
}

async function quantizeMatrix(matrix: Tensor, groups: number, signal: AbortSignal | undefined): Promise<Quantized> {
  const blocks: Quantized[] = [];
  for (const stored of matrix.split(Math.ceil(blockElements / matrix.size(1)))) {
    signal?.throwIfAborted();
    const runs = stored.float().unflatten(1, [groups, -1]);
    const scales = runs.abs().amax(2, { keepdim: true }).div(127);
    // A run of zeros would divide by 0.
    const weight = runs
      .div(scales.clamp({ min: 1e-30 }))
      .round()
      .to('int8');
    blocks.push({ weight: weight.flatten(1), scales: scales.squeeze(2) });
    await Promise.all([scales.data(), setImmediate()]);
  }
  return { weight: cat(blocks.map(({ weight }) => weight)), scales: cat(blocks.map(({ scales }) => scales)) };
}

/** Replaces each `Linear` in a module, and each `Embedding` that is tied to one. The floats are let go as it goes. */
export async function quantizeWeights(module: Module, signal?: AbortSignal): Promise<void> {
  const fields = [...fieldsIn(module)];
  const tables = new Set(fields.flatMap(({ child }) => (child instanceof Embedding ? [child.weight] : [])));
  const done = new Map<Tensor, Quantized>();
  for (const { owner, field, child } of fields) {
    if (!(child instanceof Linear)) continue;
    const columns = child.weight.size(1);
    const groups = tables.has(child.weight) && columns % tableGroupSize === 0 ? columns / tableGroupSize : 1;
    const quantized = done.get(child.weight) ?? (await quantizeMatrix(child.weight, groups, signal));
    done.set(child.weight, quantized);
    child.weight.dispose();
    Reflect.set(owner, field, new QuantizedLinear(quantized, child.bias));
  }
  for (const { owner, field, child } of fields) {
    const tied = child instanceof Embedding ? done.get(child.weight) : undefined;
    if (tied !== undefined) Reflect.set(owner, field, new QuantizedEmbedding(tied));
  }
}
