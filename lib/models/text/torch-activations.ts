// sentence-transformers names an activation by its class in PyTorch.
import type { Config } from '../../io/json.js';
import { describeValue } from '../../support/describe.js';
import type { Activation } from '../blocks/settings.js';

const activations = new Map<string, Activation>([
  ['Identity', (input) => input],
  ['Sigmoid', (input) => input.sigmoid()],
  ['Tanh', (input) => input.tanh()],
  ['ReLU', (input) => input.relu()],
  ['GELU', (input) => input.gelu()],
  ['SiLU', (input) => input.silu()],
]);

export function readTorchActivation(config: Config, key: string, byDefault: string): Activation {
  const name = config.string(key, `torch.nn.${byDefault}`);
  const activation = activations.get(/^torch\.nn\.(?:\w+\.)*(\w+)$/.exec(name)?.[1] ?? '');
  if (activation !== undefined) return activation;
  throw config.error(
    `${key} ${describeValue(name)} is not supported, only torch.nn's ${[...activations.keys()].join(', ')}`,
  );
}
