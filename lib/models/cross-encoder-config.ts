// What a cross-encoder's files say of its head and its scores.
import type { Config } from '../io/json.js';
import type { ModelFiles } from '../io/model-files.js';
import { describeValue } from '../support/describe.js';
import type { EncoderArchitecture } from './encoders.js';
import { checkHead, readLabels } from './labels.js';
import type { Activation } from './layer-config.js';
import { readSteps } from './sentence-config.js';

/** Under the names of PyTorch's classes. */
const scoreActivations = new Map<string, Activation>([
  ['Identity', (logits) => logits],
  ['Sigmoid', (logits) => logits.sigmoid()],
  ['Tanh', (logits) => logits.tanh()],
]);

/** Refuses a model that does not give a pair one score, and returns the function from its logit to that score. */
export async function readScoring(files: ModelFiles, config: Config): Promise<Activation> {
  checkHead(config, 'ForSequenceClassification');
  const labels = readLabels(config).length;
  if (labels !== 1) throw config.error(`a reranker has 1 label, and this model has ${labels}`);
  const listed = await readSteps(files);
  const other = listed?.steps.find(({ name }) => name !== 'Transformer');
  if (other !== undefined)
    throw new Error(`${listed?.path}: the module "${other.name}" is not supported in a reranker`);
  const whole = await files.optionalConfig('config_sentence_transformers.json');
  if (whole.has('default_prompt_name')) throw whole.error('default_prompt_name is not supported in a reranker');

  // sentence-transformers has kept it in three places. The newest is first.
  const places = [
    [whole, 'activation_fn'],
    [config.object('sentence_transformers'), 'activation_fn'],
    [config, 'sbert_ce_default_activation_function'],
  ] as const;
  const [source, key] = places.find(([fields, name]) => fields.has(name)) ?? places[0];
  const name = source.string(key, 'Sigmoid');
  const activation = scoreActivations.get(name.replace(/^torch\.nn\.(?:\w+\.)*/, ''));
  if (activation !== undefined) return activation;
  throw source.error(`${key} ${describeValue(name)} is not supported, only ${[...scoreActivations.keys()].join(', ')}`);
}

/** From a checkpoint's key to that of `CrossEncoder`. */
export function renameCrossEncoderKey({ head, rename }: EncoderArchitecture, key: string): string | undefined {
  const layer = (['dense', 'classifier'] as const).find((name) => key.startsWith(`${head[name]}.`));
  if (layer !== undefined) return layer + key.slice(head[layer].length);
  const inEncoder = rename(key);
  return inEncoder === undefined ? undefined : `encoder.${inEncoder}`;
}
