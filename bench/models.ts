/** The models and cases that are measured. */
import type { Input, Inputs, ModelKind } from './protocol.js';

export interface Case {
  readonly name: string;
  readonly inputs: Inputs;
  /** Floating-point operations in the matmuls and attention of one call; a multiply-add counts as two. */
  readonly flops: number;
}

export interface Model {
  readonly name: string;
  readonly kind: ModelKind;
  /** The hub repository with the safetensors weights, and the one with their ONNX export. */
  readonly hub: { readonly safetensors: string; readonly onnx: string };
  /** Inputs with no size of 1, from which a compiler with symbolic sizes can make one variant for all cases. */
  readonly primer: Inputs;
  readonly cases: readonly Case[];
  /** The case that is compiled from an empty cache. */
  readonly coldCase: Case;
}

interface EncoderSizes {
  readonly layers: number;
  readonly hidden: number;
  readonly intermediate: number;
  readonly vocabulary: number;
}

/** The Park-Miller generator, as a source of whole numbers below `limit`. */
function seededIntegers(limit: number): () => number {
  let state = 1;
  return () => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
}

function encoderCase(sizes: EncoderSizes, batch: number, length: number): Case {
  const { layers, hidden, intermediate, vocabulary } = sizes;
  const tokens = batch * length;
  const filled = (next: () => number): Input => ({
    dtype: 'int64',
    shape: [batch, length],
    values: Array.from({ length: tokens }, next),
  });
  const projections = 4 * hidden * hidden;
  const feedForward = 2 * hidden * intermediate;
  const attention = 2 * length * hidden;
  return {
    name: `${batch}x${length}`,
    inputs: {
      input_ids: filled(seededIntegers(vocabulary)),
      attention_mask: filled(() => 1),
      token_type_ids: filled(() => 0),
    },
    flops: 2 * layers * tokens * (projections + feedForward + attention),
  };
}

const miniLm: EncoderSizes = { layers: 6, hidden: 384, intermediate: 1536, vocabulary: 30522 };

export const models: readonly Model[] = [
  {
    name: 'minilm',
    kind: 'text-encoder',
    hub: { safetensors: 'sentence-transformers/all-MiniLM-L6-v2', onnx: 'Xenova/all-MiniLM-L6-v2' },
    primer: encoderCase(miniLm, 2, 8).inputs,
    cases: [encoderCase(miniLm, 1, 16), encoderCase(miniLm, 1, 128), encoderCase(miniLm, 16, 128)],
    coldCase: encoderCase(miniLm, 1, 128),
  },
];
