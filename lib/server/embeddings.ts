import { textsOrIds } from './fields.js';
import { Rows } from './json.js';
import type { Route } from './route.js';

function base64Of(vector: Float32Array): string {
  return Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength).toString('base64');
}

export const embeddings: Route = async (exchange, catalog, metrics) => {
  const fields = await exchange.fields();
  const [model, embedder] = catalog.find('embedder', fields.string('model'));
  const inputs = textsOrIds(fields, 'input', exchange.limits.maxInputs);
  const format = fields.choice('encoding_format', ['float', 'base64']);
  const dimensions = fields.integer('dimensions', 1, embedder.dimensions) ?? embedder.dimensions;
  // Not one of OpenAI's fields. Without it, a text that is too long is refused, as it is there.
  const truncate = fields.flag('truncate') ?? false;
  fields.ignore('user');
  fields.refuseOthers();

  exchange.hold(inputs.length * embedder.dimensions * Float32Array.BYTES_PER_ELEMENT);
  // OpenAI's clients take the dot product for the cosine, and not every model normalises its vectors.
  const options = { dimensions, truncate, normalize: true, signal: exchange.signal };
  const { vectors, tokens } = await (typeof inputs[0] === 'string'
    ? embedder.embedWithUsage(inputs as string[], options)
    : embedder.embedIds(inputs as number[][], options));
  metrics.tokens.inc({ model, direction: 'input' }, tokens);
  const data = new Rows(vectors, (vector, index) => ({
    object: 'embedding',
    index,
    embedding: format === 'base64' ? base64Of(vector) : Array.from(vector),
  }));
  await exchange.send({ object: 'list', data, model, usage: { prompt_tokens: tokens, total_tokens: tokens } });
};
