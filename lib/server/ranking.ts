// The routes of text-embeddings-inference. As there, fields that are not known are ignored.
import type { Prediction, TokenizerInput } from '../models/index.js';
import { sigmoid } from '../models/text/softmax.js';
import type { ScoringOptions } from './catalog.js';
import { ApiError } from './errors.js';
import type { Exchange } from './exchange.js';
import type { Fields } from './fields.js';
import { Rows } from './json.js';
import type { Route } from './route.js';

/** About what a label and its score take as an object. */
const predictionBytes = 64;

const isString = (value: unknown): value is string => typeof value === 'string';

function checkCount(name: string, { length }: readonly unknown[], { limits }: Exchange): void {
  if (length === 0) throw new ApiError(400, `${name} cannot be empty.`, { code: 'no_inputs' });
  if (length > limits.maxInputs)
    throw new ApiError(400, `${name} has ${length} texts, over the limit of ${limits.maxInputs}.`, {
      code: 'too_many_inputs',
    });
}

function readOptions(fields: Fields, { signal }: Exchange): ScoringOptions {
  fields.only('truncation_direction', 'Right', 'right');
  return { truncate: fields.flag('truncate') ?? false, signal };
}

export const rerank: Route = async (exchange, catalog) => {
  const fields = await exchange.fields();
  const [, reranker] = catalog.find('reranker', fields.string('model'));
  const query = fields.string('query') ?? fields.missing('query');
  const texts = fields.list('texts') ?? fields.missing('texts');
  if (!texts.every(isString)) throw fields.error('texts', 'must be an array of strings');
  checkCount('texts', texts, exchange);
  const [isRaw, withText] = [fields.flag('raw_scores'), fields.flag('return_text')];
  const logits = await reranker.score(query, texts, readOptions(fields, exchange));
  const order = [...logits.keys()].sort((first, second) => logits[second] - logits[first]);
  await exchange.send(
    new Rows(order, (index) => ({
      index,
      text: withText ? texts[index] : undefined,
      score: isRaw ? logits[index] : sigmoid(logits[index]),
    })),
  );
};

/** Two strings are a pair. Only an array of arrays is a batch. */
export const predict: Route = async (exchange, catalog) => {
  const fields = await exchange.fields();
  const [, classifier] = catalog.find('classifier', fields.string('model'));
  const given = fields.get('inputs') ?? fields.missing('inputs');
  const isBatch = Array.isArray(given) && !isString(given[0]);
  const inputs = (isBatch ? (given as unknown[]) : [[given].flat()]).map((texts): TokenizerInput => {
    if (Array.isArray(texts) && texts.every(isString) && [1, 2].includes(texts.length))
      return texts.length === 1 ? texts[0] : [texts[0], texts[1]];
    throw fields.error('inputs', 'must be a string, a pair of strings, or an array of [string] and [string, string]');
  });
  checkCount('inputs', inputs, exchange);
  const isRaw = fields.flag('raw_scores');
  exchange.hold(inputs.length * classifier.labelCount * predictionBytes);
  const results = await classifier.classify(inputs, readOptions(fields, exchange));
  const format = (predictions: readonly Prediction[]): Prediction[] => {
    const logits = predictions.map(({ score }) => score);
    return (isRaw ? logits : classifier.toScores(logits)).map((score, at) => ({ score, label: predictions[at].label }));
  };
  await exchange.send(isBatch ? new Rows(results, format) : format(results[0]));
};
