/** The models and cases that are measured. */
import { type Input, type Inputs, type ModelKind, type Passing, toBase64 } from './protocol.js';

export interface Case extends Passing {
  readonly name: string;
  readonly inputs: Inputs;
  /** Floating-point operations of one call's matmuls, attention and convolutions, each done the plain way. */
  readonly flops?: number;
}

export interface Model {
  readonly name: string;
  readonly kind: ModelKind;
  /** The hub repository with the safetensors weights, and any with their ONNX export. PyTorch makes what is missing. */
  readonly hub?: { readonly safetensors: string; readonly onnx?: string };
  /** For a ResNet with seeded weights: its sizes, as transformers' `ResNetConfig` takes them. */
  readonly resnetConfig?: object;
  /** For a Llama with seeded weights: the fields of config.json in which it differs from the hub's model. */
  readonly llamaConfig?: object;
  /** For a decoder: how many tokens a call makes. */
  readonly newTokens?: number;
  /** Inputs with no size of 1, from which a compiler with symbolic sizes can make one variant for all cases. */
  readonly primer?: Inputs;
  readonly cases: readonly Case[];
  /** The case that is compiled from an empty cache. */
  readonly coldCase?: Case;
  /** For a model whose calls are short: how many of them make one sample. Its turns are shorter too. */
  readonly callsPerSample?: number;
  /** Whether it is so small that a peer may do better on one thread. */
  readonly tiny?: boolean;
  /** The contenders that cannot run it. */
  readonly without?: readonly string[];
}

interface EncoderSizes {
  readonly layers: number;
  readonly hidden: number;
  readonly intermediate: number;
  readonly vocabulary: number;
}

/** The Park-Miller generator, as a source of whole numbers below `limit`. */
export function seededIntegers(limit: number): () => number {
  let state = 1;
  return () => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
}

/** One text's tokens. */
export function idsInput(ids: readonly number[]): Input {
  return { dtype: 'int64', shape: [1, ids.length], base64: toBase64(BigInt64Array.from(ids, BigInt)) };
}

/** A multiply-add counts as two. */
function encoderFlops({ layers, hidden, intermediate }: EncoderSizes, batch: number, length: number): number {
  const projections = 4 * hidden * hidden;
  const feedForward = 2 * hidden * intermediate;
  const attention = 2 * length * hidden;
  return 2 * layers * batch * length * (projections + feedForward + attention);
}

function encoderCase(sizes: EncoderSizes, batch: number, length: number): Case {
  const tokens = batch * length;
  const filled = (next: () => number): Input => ({
    dtype: 'int64',
    shape: [batch, length],
    base64: toBase64(BigInt64Array.from({ length: tokens }, () => BigInt(next()))),
  });
  return {
    name: `${batch}x${length}`,
    inputs: {
      input_ids: filled(seededIntegers(sizes.vocabulary)),
      attention_mask: filled(() => 1),
      token_type_ids: filled(() => 0),
    },
    flops: encoderFlops(sizes, batch, length),
  };
}

/** Seeded values between -2 and 2. */
function floatCase(shape: readonly number[], names: readonly string[]): Case {
  const steps = 1 << 16;
  const next = seededIntegers(steps);
  const length = shape.reduce((product, size) => product * size);
  const filled = (): Input => ({
    dtype: 'float32',
    shape,
    base64: toBase64(new Float32Array(length).map(() => (4 * next()) / steps - 2)),
  });
  return { name: shape.join('x'), inputs: Object.fromEntries(names.map((name) => [name, filled()])) };
}

function imageCase(flops: number): Case {
  return { ...floatCase([1, 3, 224, 224], ['pixel_values']), flops };
}

/** For a model that does so little with its inputs that taking them in is a large part of a call. */
function givenAndHeld(given: Case): Case[] {
  return [given, { ...given, name: `${given.name}-held`, held: true }];
}

/** Each of the two layers multiplies its input and its state by a `[4 * 256, 256]` weight at each step. */
function lstmCase(batch: number): Case {
  return { ...floatCase([100, batch, 256], ['x']), flops: 2 * 2 * 2 * 100 * batch * 4 * 256 * 256 };
}

const miniLm: EncoderSizes = { layers: 6, hidden: 384, intermediate: 1536, vocabulary: 30522 };
const base: EncoderSizes = { layers: 12, hidden: 768, intermediate: 3072, vocabulary: 30522 };
const patches = 14 * 14;
const patchFlops = 2 * patches * 3 * 16 * 16 * base.hidden;
/** Each of 2,048 queries sees 256 keys, but for the first 255. */
const windowed = {
  ...floatCase([1, 12, 2048, 64], ['query', 'key', 'value']),
  flops: 4 * 12 * 64 * (2048 * 256 - (255 * 256) / 2),
};
const rows = floatCase([2048, 1024], ['x', 'r']);

const audio = floatCase([30 * 16_000], ['x']);
const nodes = floatCase([100_000, 64], ['x']);

/** Each leans on one op. The 384 bits that `hamming-search` looks for are those of 12 floats. */
const operatorModels: readonly Model[] = [
  { name: 'log-mel-400', kind: 'log-mel-400', cases: [audio], callsPerSample: 5 },
  { name: 'log-mel-2048', kind: 'log-mel-2048', cases: [audio], callsPerSample: 5 },
  {
    name: 'graph-step',
    kind: 'graph-step',
    cases: [nodes, { ...nodes, name: `${nodes.name}-tensors`, held: true, unread: true }],
  },
  {
    name: 'hamming-search',
    kind: 'hamming-search',
    cases: [floatCase([12], ['x'])],
    callsPerSample: 5,
    without: ['onnxruntime', 'openvino'],
  },
  { name: 'float-search', kind: 'float-search', cases: [floatCase([384], ['x'])], callsPerSample: 5 },
];

export const models: readonly Model[] = [
  {
    name: 'minilm',
    kind: 'text-encoder',
    hub: { safetensors: 'sentence-transformers/all-MiniLM-L6-v2', onnx: 'Xenova/all-MiniLM-L6-v2' },
    primer: encoderCase(miniLm, 2, 8).inputs,
    cases: [encoderCase(miniLm, 1, 16), encoderCase(miniLm, 1, 128), encoderCase(miniLm, 16, 128)],
    coldCase: encoderCase(miniLm, 1, 128),
  },
  {
    name: 'bert-base',
    kind: 'text-encoder',
    hub: { safetensors: 'google-bert/bert-base-uncased' },
    primer: encoderCase(base, 2, 8).inputs,
    cases: [encoderCase(base, 1, 128)],
  },
  {
    name: 'mpnet',
    kind: 'text-encoder',
    hub: { safetensors: 'sentence-transformers/all-mpnet-base-v2' },
    primer: encoderCase(base, 2, 8).inputs,
    cases: [encoderCase(base, 1, 128)],
  },
  {
    name: 'distilbert',
    kind: 'text-encoder',
    hub: { safetensors: 'distilbert/distilbert-base-uncased-finetuned-sst-2-english' },
    primer: encoderCase(base, 2, 8).inputs,
    cases: [encoderCase({ ...base, layers: 6 }, 1, 128)],
  },
  {
    name: 'vit-base',
    kind: 'image-classifier',
    hub: { safetensors: 'google/vit-base-patch16-224' },
    cases: [imageCase(patchFlops + encoderFlops(base, 1, patches + 1))],
  },
  {
    name: 'dinov2-small',
    kind: 'image-embedder',
    hub: { safetensors: 'facebook/dinov2-small' },
    cases: [imageCase(2 * 3 * 224 * 224 * miniLm.hidden + encoderFlops({ ...miniLm, layers: 12 }, 1, 16 * 16 + 1))],
  },
  {
    name: 'resnet-18',
    kind: 'image-classifier',
    resnetConfig: { layer_type: 'basic', depths: [2, 2, 2, 2], hidden_sizes: [64, 128, 256, 512], num_labels: 1000 },
    cases: [imageCase(2 * 1.814e9)],
  },
  {
    name: 'resnet-50',
    kind: 'image-classifier',
    hub: { safetensors: 'microsoft/resnet-50' },
    cases: [imageCase(2 * 4.089e9)],
  },
  { name: 'alibi-window', kind: 'alibi-window', cases: givenAndHeld(windowed) },
  { name: 'three-op', kind: 'three-op', cases: givenAndHeld(floatCase([64], ['x'])), callsPerSample: 200, tiny: true },
  { name: 'towers', kind: 'towers', cases: [floatCase([16, 1024], ['x'])], callsPerSample: 20, tiny: true },
  { name: 'lstm', kind: 'lstm', cases: [lstmCase(1), lstmCase(16)], coldCase: lstmCase(1), callsPerSample: 5 },
  {
    name: 'norm-gate',
    kind: 'norm-gate',
    cases: [
      ...givenAndHeld(rows),
      { ...rows, name: `${rows.name}-transfer`, transfer: true },
      { ...rows, name: `${rows.name}-tensors`, held: true, unread: true },
    ],
    callsPerSample: 5,
  },
  ...operatorModels,
];
