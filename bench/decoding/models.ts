/** The decoders that are measured. A call is greedy decoding from a prompt of one token. */
import type { Model } from '../models.js';
import { toBase64 } from '../protocol.js';

export const tokensPerCall = 64;

export interface Decoder extends Model {
  readonly hub: { readonly safetensors: string };
  /** The bytes of the matrices, all of which a step reads. The norms, the biases and the cache are left out. */
  readonly bytesPerToken: number;
}

function decoder(name: string, repository: string, promptToken: number, bytesPerToken: number): Decoder {
  const prompt = { dtype: 'int64', shape: [1, 1], base64: toBase64(BigInt64Array.of(BigInt(promptToken))) } as const;
  const cases = [{ name: 'decoding', inputs: { input_ids: prompt } }];
  return { name, kind: 'decoder', hub: { safetensors: repository }, cases, bytesPerToken };
}

const gpt2Weights = 12 * 12 * 768 ** 2 + 50257 * 768;
const smolLm2Weights = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536) + 49152 * 576;

/** The prompts are "Once" and "The", after which neither model ends its text. */
export const decoders: readonly Decoder[] = [
  decoder('gpt2', 'openai-community/gpt2', 7454, 4 * gpt2Weights),
  decoder('smollm2', 'HuggingFaceTB/SmolLM2-135M-Instruct', 504, 2 * smolLm2Weights),
];
