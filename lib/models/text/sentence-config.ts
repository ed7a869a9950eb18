// What the files of sentence-transformers say of an embedder.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { describeValue } from '../../support/describe.js';
import { poolings } from './pooling.js';
import type { PoolingMode } from './pooling.js';
import { configFileOf, readPipeline, wholeModelFile } from './sentence-files.js';
import type { Pipeline } from './sentence-files.js';
import { readTransformerStep, unchanged } from './transformer-step.js';
import type { TransformerStep } from './transformer-step.js';

export interface SentenceConfig extends TransformerStep {
  readonly modes: readonly PoolingMode[];
  readonly normalize: boolean;
  /** Goes before each text, unless the caller gives another. */
  readonly prefix: string;
}

/** The older spelling has a flag for each mode. Their vectors are joined in this order. */
const modeByFlag = {
  pooling_mode_cls_token: 'cls',
  pooling_mode_max_tokens: 'max',
  pooling_mode_mean_tokens: 'mean',
  pooling_mode_mean_sqrt_len_tokens: 'mean_sqrt_len_tokens',
  pooling_mode_weightedmean_tokens: 'weightedmean',
  pooling_mode_lasttoken: 'lasttoken',
};

const poolingRules: SettingRules = {
  applied: ['pooling_mode', 'include_prompt', ...Object.keys(modeByFlag)],
  inert: ['embedding_dimension', 'word_embedding_dimension'],
  refused: {},
};

const normalizeRules: SettingRules = {
  applied: [],
  inert: [],
  refused: { module_input_name: ['sentence_embedding'], module_output_name: ['sentence_embedding'] },
};

const wholeModelRules: SettingRules = {
  applied: ['prompts', 'default_prompt_name'],
  inert: ['__version__', 'requirements', 'similarity_fn_name'],
  refused: { model_type: ['SentenceTransformer'], truncate_dim: [] },
};

function readModes(config: Config): PoolingMode[] {
  config.checkSettings(poolingRules);
  if (!config.isOn('include_prompt', true)) throw config.error('include_prompt false is not supported');
  const flagged = Object.entries(modeByFlag).flatMap(([flag, mode]) => (config.flag(flag, false) ? [mode] : []));
  const modes: unknown[] = [config.get('pooling_mode') ?? flagged].flat();
  const supported = Object.keys(poolings);
  if (modes.length > supported.length) throw config.error(`${modes.length} pooling modes are too many`);
  for (const mode of modes) {
    if (supported.includes(mode as string)) continue;
    throw config.error(`the pooling mode ${describeValue(mode)} is not supported, only ${supported.join(', ')}`);
  }
  return modes.length === 0 ? ['mean'] : (modes as PoolingMode[]);
}

function checkSteps({ path, steps }: Pipeline): void {
  const supported = ['Transformer', 'Pooling', 'Normalize'];
  const other = steps.find(({ name }) => !supported.includes(name));
  if (other !== undefined) {
    throw new Error(`${path}: the module "${other.name}" is not supported, only ${supported.join(', ')}`);
  }
  if (steps.length < 2 || steps.some(({ name }, index) => name !== supported[index])) {
    const found = steps.map(({ name }) => name).join(', ');
    throw new Error(`${path}: expected a Transformer, a Pooling and at most a Normalize, not [${found}]`);
  }
}

function readPrefix(whole: Config): string {
  if (!whole.has('default_prompt_name')) return '';
  const [prompts, name] = [whole.object('prompts'), whole.string('default_prompt_name')];
  // Every model has these two prompts, and one that is null is empty.
  const exists = ['query', 'document', ...Object.keys(prompts.fields)].includes(name);
  return prompts.string(name, exists ? '' : undefined);
}

/** As sentence-transformers treats an encoder that it did not save. */
function plainEncoder(config: Config): SentenceConfig {
  const [name] = [config.get('architectures')].flat();
  if (typeof name === 'string' && name.endsWith('ForCausalLM') && config.isOn('is_causal', true)) {
    throw config.error(`the architecture ${describeValue(name)} is not supported: it is pooled by its last token`);
  }
  return { ...unchanged(config), modes: ['mean'], normalize: false, prefix: '' };
}

/** `config` is the model's config.json. */
export async function readSentenceConfig(files: ModelFiles, config: Config): Promise<SentenceConfig> {
  const pipeline = await readPipeline(files);
  if (pipeline === undefined) return plainEncoder(config);
  checkSteps(pipeline);
  const [, pooling, normalize] = pipeline.steps;
  const whole = await files.optionalConfig(wholeModelFile);
  whole.checkSettings(wholeModelRules);
  const transformer = await readTransformerStep(files, pipeline, config, 'feature-extraction');
  const modes = readModes(await files.config(configFileOf(pooling)));
  // Older versions neither save this file nor ask for it.
  const normalizePath = normalize && (await files.findIfReachable(configFileOf(normalize)));
  if (normalizePath !== undefined) (await Config.read(normalizePath)).checkSettings(normalizeRules);
  return { ...transformer, modes, normalize: normalize !== undefined, prefix: readPrefix(whole) };
}
