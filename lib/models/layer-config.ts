// What the config.json of any architecture says in the same way.
import type { Config } from '../io/json.js';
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

/** The entry for the config's `model_type`. `task` is the class under which a model would bring code of its own. */
export function chooseArchitecture<T>(config: Config, table: Readonly<Record<string, T>>, task: string): T {
  const architecture = table[config.oneOf('model_type', Object.keys(table))];
  if (config.object('auto_map').has(task)) {
    throw config.error('auto_map is not supported: the model has Python code of its own');
  }
  if (config.has('quantization_config')) {
    throw config.error("quantization_config is not supported: load the unquantised model, with quantize: 'int8'");
  }
  return architecture;
}
