// What the files of sentence-transformers say should follow the encoder.
import { Config, readJson } from '../io/json.js';
import type { ModelFiles } from '../io/model-files.js';
import { describeValue } from '../support/describe.js';
import { poolings } from './pooling.js';
import type { PoolingMode } from './pooling.js';

export interface SentenceConfig {
  readonly modes: readonly PoolingMode[];
  readonly normalize: boolean;
  /** Goes before each text, unless the caller gives another. */
  readonly prefix: string;
}

/** An entry of modules.json. */
interface Step {
  readonly name: string;
  readonly folder: string;
}

const maxSteps = 64;

/** The older spelling has a flag for each mode. Their vectors are joined in this order. */
const modeByFlag = {
  pooling_mode_cls_token: 'cls',
  pooling_mode_max_tokens: 'max',
  pooling_mode_mean_tokens: 'mean',
  pooling_mode_mean_sqrt_len_tokens: 'mean_sqrt_len_tokens',
  pooling_mode_weightedmean_tokens: 'weightedmean',
  pooling_mode_lasttoken: 'lasttoken',
};

/** Undefined for a model that was not saved by sentence-transformers. */
export async function readSteps(files: ModelFiles): Promise<{ path: string; steps: Step[] } | undefined> {
  const path = await files.find('modules.json');
  if (path === undefined) return undefined;
  const entries = await readJson(path);
  if (!Array.isArray(entries) || entries.length > maxSteps) {
    throw new Error(`${path}: expected a list of at most ${maxSteps} modules`);
  }
  const steps = entries.map((fields, index) => {
    const entry = new Config(`${path}: module ${index}`, fields);
    // The classes have moved between versions, and kept their names.
    const name = entry.string('type').replace(/^sentence_transformers\.(?:\w+\.)*/, '');
    return { name, folder: entry.string('path', '') };
  });
  return { path, steps };
}

function readModes(config: Config): PoolingMode[] {
  config.oneOf('include_prompt', [true], true);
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

function checkSteps(path: string, steps: readonly Step[]): void {
  const supported = ['Transformer', 'Pooling', 'Normalize'];
  const other = steps.find(({ name }) => !supported.includes(name));
  if (other !== undefined) {
    throw new Error(`${path}: the module "${other.name}" is not supported, only ${supported.join(', ')}`);
  }
  if (steps.length < 2 || steps.some(({ name }, index) => name !== supported[index])) {
    const found = steps.map(({ name }) => name).join(', ');
    throw new Error(`${path}: expected a Transformer, a Pooling and at most a Normalize, not [${found}]`);
  }
  if (steps[0].folder !== '') throw new Error(`${path}: a Transformer in "${steps[0].folder}" is not supported`);
}

export async function readSentenceConfig(files: ModelFiles): Promise<SentenceConfig> {
  const listed = await readSteps(files);
  // As sentence-transformers treats a plain encoder.
  if (listed === undefined) return { modes: ['mean'], normalize: false, prefix: '' };
  checkSteps(listed.path, listed.steps);
  const [, pooling, normalize] = listed.steps;

  const transformer = await files.optionalConfig('sentence_bert_config.json');
  transformer.oneOf('transformer_task', ['feature-extraction'], 'feature-extraction');
  const whole = await files.optionalConfig('config_sentence_transformers.json');
  if (whole.has('truncate_dim')) throw whole.error('truncate_dim is not supported');
  const prefix = whole.has('default_prompt_name')
    ? whole.object('prompts').string(whole.string('default_prompt_name'))
    : '';
  const modes = readModes(await files.config(`${pooling.folder}/config.json`));
  return { modes, normalize: normalize !== undefined, prefix };
}
