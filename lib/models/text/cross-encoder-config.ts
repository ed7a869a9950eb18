// What a cross-encoder's files say of its head and its scores.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { describeValue } from '../../support/describe.js';
import { readLabels } from '../labels.js';
import type { Activation } from '../blocks/settings.js';
import { pipelineFile, readPipeline, wholeModelFile } from './sentence-files.js';
import { readTransformerStep, unchanged } from './transformer-step.js';
import type { TransformerStep } from './transformer-step.js';

export interface CrossEncoderConfig extends TransformerStep {
  /** From a pair's logit to its score. */
  readonly toScore: Activation;
}

const wholeModelRules: SettingRules = {
  applied: ['model_type', 'activation_fn'],
  // No prompt is used unless it is the default.
  inert: ['__version__', 'requirements', 'keep_in_fp32_modules', 'prompts'],
  refused: { default_prompt_name: [] },
};

/** Under the names of PyTorch's classes. */
const scoreActivations = new Map<string, Activation>([
  ['Identity', (logits) => logits],
  ['Sigmoid', (logits) => logits.sigmoid()],
  ['Tanh', (logits) => logits.tanh()],
]);

function readScoring(whole: Config, config: Config): Activation {
  // sentence-transformers has kept it in three places. The newest is first.
  const places = [
    [whole, 'activation_fn'],
    [config.object('sentence_transformers'), 'activation_fn'],
    [config, 'sbert_ce_default_activation_function'],
  ] as const;
  const [source, key] = places.find(([fields, name]) => fields.has(name)) ?? places[0];
  const name = source.string(key, 'torch.nn.Sigmoid');
  const activation = scoreActivations.get(/^torch\.nn\.(?:\w+\.)*(\w+)$/.exec(name)?.[1] ?? '');
  if (activation !== undefined) return activation;
  const supported = [...scoreActivations.keys()].join(', ');
  throw source.error(`${key} ${describeValue(name)} is not supported, only torch.nn's ${supported}`);
}

/** Refuses a model that does not give a pair one score. `config` is its config.json. */
export async function readCrossEncoderConfig(files: ModelFiles, config: Config): Promise<CrossEncoderConfig> {
  const labels = readLabels(config).length;
  if (labels !== 1) throw config.error(`a reranker has 1 label, and this model has ${labels}`);
  // Versions that keep the activation in config.json write no modules.json, so a cache need not know that it is absent.
  const isOlder =
    config.object('sentence_transformers').has('activation_fn') || config.has('sbert_ce_default_activation_function');
  const pipeline = isOlder && !(await files.findIfReachable(pipelineFile)) ? undefined : await readPipeline(files);
  if (pipeline !== undefined) {
    const other = pipeline.steps.find(({ name }, index) => index > 0 || name !== 'Transformer');
    if (other !== undefined)
      throw new Error(`${pipeline.path}: the module "${other.name}" is not supported in a reranker`);
    const whole = await files.optionalConfig(wholeModelFile);
    // sentence-transformers reads its own files only where they were saved for a cross-encoder.
    if (whole.get('model_type') === 'CrossEncoder') {
      whole.checkSettings(wholeModelRules);
      const transformer = await readTransformerStep(files, pipeline, config, 'sequence-classification');
      return { ...transformer, toScore: readScoring(whole, config) };
    }
  }
  return { ...unchanged(config), toScore: readScoring(new Config(wholeModelFile, {}), config) };
}
