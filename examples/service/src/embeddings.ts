// The bodies of /v1/embeddings.
import type { Embeddings } from 'tracefuse/models';
import { ApiError } from './errors.js';
import type { Settings } from './settings.js';

export interface EmbeddingRequest {
  readonly texts: readonly string[];
  readonly format: 'float' | 'base64';
}

export function parseRequest(body: unknown, { modelName, maxInputs }: Settings, size: number): EmbeddingRequest {
  if (typeof body !== 'object' || body === null) throw new ApiError(400, 'The body must be a JSON object.');
  const { model, input, encoding_format: asked, dimensions } = body as Record<string, unknown>;
  const invalid = (param: string, rule: string): ApiError => new ApiError(400, `${param} must be ${rule}.`, { param });

  if (typeof model !== 'string') throw invalid('model', 'a string');
  if (model !== modelName) {
    throw new ApiError(404, `The only model here is ${modelName}.`, { param: 'model', code: 'model_not_found' });
  }
  const texts: unknown[] = Array.isArray(input) ? input : [input];
  // OpenAI also takes token ids, but they are those of its own tokenizer.
  if (!texts.every((text) => typeof text === 'string')) throw invalid('input', 'a string or an array of strings');
  if (texts.length < 1 || texts.length > maxInputs) throw invalid('input', `from 1 to ${maxInputs} texts`);
  const format = asked ?? 'float';
  if (format !== 'float' && format !== 'base64') throw invalid('encoding_format', '"float" or "base64"');
  if ((dimensions ?? size) !== size) throw invalid('dimensions', `${size} for this model`);
  return { texts, format };
}

export function formatResponse({ vectors, tokens }: Embeddings, { format }: EmbeddingRequest, model: string): object {
  const encode = (vector: Float32Array): number[] | string =>
    format === 'float'
      ? Array.from(vector)
      : Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength).toString('base64');
  return {
    object: 'list',
    data: vectors.map((vector, index) => ({ object: 'embedding', index, embedding: encode(vector) })),
    model,
    usage: { prompt_tokens: tokens, total_tokens: tokens },
  };
}
