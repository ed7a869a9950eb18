// What the config.json of any architecture says in the same way.
import type { Config, SettingRules } from '../io/json.js';
import type { Tensor } from '../tensor/index.js';

export type Activation = (input: Tensor) => Tensor;

export const maxLayers = 1024;

/** The most that the attention kernel takes. */
export const maxHeadSize = 1024;

const activations: Readonly<Record<string, Activation>> = {
  gelu: (input) => input.gelu(),
  gelu_new: (input) => input.gelu({ approximate: 'tanh' }),
  gelu_pytorch_tanh: (input) => input.gelu({ approximate: 'tanh' }),
  relu: (input) => input.relu(),
  silu: (input) => input.silu(),
  swish: (input) => input.silu(),
};

export function readActivation(config: Config, key: string, byDefault: string): Activation {
  return activations[config.oneOf(key, Object.keys(activations), byDefault)];
}

/** The size of a head. */
export function splitIntoHeads(config: Config, hiddenSize: number, heads: number): number {
  if (hiddenSize % heads !== 0) throw config.error(`a hidden size of ${hiddenSize} does not split into ${heads} heads`);
  if (hiddenSize / heads > maxHeadSize) throw config.error(`heads of over ${maxHeadSize} features are not supported`);
  return hiddenSize / heads;
}

/** What transformers reads in any config.json. Each architecture has rules for its own keys. */
const commonRules: SettingRules = {
  applied: ['model_type', 'architectures', 'auto_map', 'quantization_config', 'transformers_weights'],
  // The math is float32 whatever the dtype, and all of transformers' ways to attend give the same result.
  inert: ['dtype', 'torch_dtype', 'attn_implementation', 'chunk_size_feed_forward', 'return_dict', 'use_cache'],
  refused: { configuration_files: [[]], per_layer_config: [{}], fusion_config: [{}] },
};

/** The entry for the config's `model_type`. `task` is the class under which a model would bring code of its own. */
export function chooseArchitecture<T>(config: Config, table: Readonly<Record<string, T>>, task: string): T {
  const architecture = table[config.oneOf('model_type', Object.keys(table))];
  if (config.object('auto_map').has(task)) {
    throw config.error('auto_map is not supported: the model has Python code of its own');
  }
  if (config.has('quantization_config')) {
    throw config.error("quantization_config is not supported: load the unquantised model, with quantize: 'int8'");
  }
  config.checkSettings(commonRules);
  return architecture;
}
