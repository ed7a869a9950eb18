// The bodies of /v1/embeddings.
import type { Embeddings } from 'tracefuse/models';
import { ApiError } from './errors.js';
import type { Settings } from './settings.js';

export interface EmbeddingRequest {
  readonly texts: readonly string[];
  readonly format: 'float' | 'base64';
  readonly dimensions: number;
  /** Not one of OpenAI's fields. Without it, a text that is too long is refused, as it is there. */
  readonly truncate: boolean;
}

export function parseRequest(body: unknown, { modelName, maxInputs }: Settings, size: number): EmbeddingRequest {
  if (typeof body !== 'object' || body === null) throw new ApiError(400, 'The body must be a JSON object.');
  const fields = body as Record<string, unknown>;
  const { model, input } = fields;
  const invalid = (param: string, rule: string): ApiError => new ApiError(400, `${param} must be ${rule}.`, { param });

  if (typeof model !== 'string') throw invalid('model', 'a string');
  if (model !== modelName) {
    throw new ApiError(404, `The only model here is ${modelName}.`, { param: 'model', code: 'model_not_found' });
  }
  const texts: unknown[] = Array.isArray(input) ? input : [input];
  // OpenAI also takes token ids, but they are those of its own tokenizer.
  if (!texts.every((text) => typeof text === 'string')) throw invalid('input', 'a string or an array of strings');
  if (texts.length < 1 || texts.length > maxInputs) throw invalid('input', `from 1 to ${maxInputs} texts`);
  const format = fields.encoding_format ?? 'float';
  if (format !== 'float' && format !== 'base64') throw invalid('encoding_format', '"float" or "base64"');
  const dimensions = fields.dimensions ?? size;
  if (typeof dimensions !== 'number' || !Number.isInteger(dimensions) || dimensions < 1 || dimensions > size) {
    throw invalid('dimensions', `a whole number from 1 to ${size} for this model`);
  }
  const truncate = fields.truncate ?? false;
  if (typeof truncate !== 'boolean') throw invalid('truncate', 'true or false');
  return { texts, format, dimensions, truncate };
}

/** OpenAI's clients take the dot product for the cosine, and not every model normalises its vectors. */
function toUnitLength(vector: Float32Array): Float32Array {
  let squares = 0;
  for (let at = 0; at < vector.length; at++) squares += vector[at] * vector[at];
  if (squares === 0) throw new Error('the model gave a vector of zeros, which has no direction');
  const [unit, length] = [new Float32Array(vector.length), Math.sqrt(squares)];
  for (let at = 0; at < vector.length; at++) unit[at] = vector[at] / length;
  return unit;
}

export function formatResponse(
  { vectors, tokens }: Embeddings,
  { format, dimensions }: EmbeddingRequest,
  model: string,
): object {
  const encode = (vector: Float32Array): number[] | string =>
    format === 'float'
      ? Array.from(vector)
      : Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength).toString('base64');
  return {
    object: 'list',
    data: vectors.map((vector, index) => ({
      object: 'embedding',
      index,
      embedding: encode(toUnitLength(vector.subarray(0, dimensions))),
    })),
    model,
    usage: { prompt_tokens: tokens, total_tokens: tokens },
  };
}
