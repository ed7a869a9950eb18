/** The decoders that are measured. A call is greedy decoding from a prompt of one token. */
import { idsInput, type Model } from '../models.js';
import type { Inputs } from '../protocol.js';

export interface Decoder extends Model {
  readonly hub: { readonly safetensors: string };
  readonly newTokens: number;
  /** The bytes of the matrices, all of which a step reads. The norms, the biases and the cache are left out. */
  readonly bytesPerToken: number;
}

export const promptOf = (ids: readonly number[]): Inputs => ({ input_ids: idsInput(ids) });

function decoder(name: string, repository: string, promptToken: number, bytesPerToken: number): Decoder {
  const cases = [{ name: 'decoding', inputs: promptOf([promptToken]) }];
  return { name, kind: 'decoder', hub: { safetensors: repository }, cases, newTokens: 64, bytesPerToken };
}

const gpt2Weights = 12 * 12 * 768 ** 2 + 50257 * 768;
const smolLm2Weights = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536) + 49152 * 576;

/** The prompts are "Once" and "The", after which neither model ends its text. */
export const decoders: readonly Decoder[] = [
  decoder('gpt2', 'openai-community/gpt2', 7454, 4 * gpt2Weights),
  decoder('smollm2', 'HuggingFaceTB/SmolLM2-135M-Instruct', 504, 2 * smolLm2Weights),
];
