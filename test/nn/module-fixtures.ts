// Layers with their state, and what PyTorch's give for some inputs.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { nn, tensor } from '../../lib/index.js';
import type { Device, Tensor } from '../../lib/index.js';

interface ModuleCase {
  name: string;
  args: unknown[];
  options: object;
  state: Record<string, Tensor>;
  /** Self-attention has one, for all three of its parameters. */
  inputs: Tensor[];
  asked: object;
  results: Tensor[];
}

type Layer = nn.Module & { forward(...args: unknown[]): Tensor | (Tensor | undefined)[] };

const text = String(gunzipSync(readFileSync(new URL('../fixtures/modules.json.gz', import.meta.url))));

export function moduleCases(device: Device = 'cpu') {
  const cases = JSON.parse(text, (_, value) =>
    value?.dtype ? tensor(value.data, { dtype: value.dtype, shape: value.shape, device }) : value,
  ) as ModuleCase[];
  return cases.map(({ name, args, options, state, inputs, asked, results }) => {
    const layer = Reflect.construct(Reflect.get(nn, name), args.length > 0 ? [...args, options] : []) as Layer;
    layer.loadStateDict(state);
    const run = (...given: Tensor[]) => {
      const [first, second = first, third = first] = given;
      const output = name === 'MultiheadAttention' ? layer.forward(first, second, third, asked) : layer.forward(first);
      return [output].flat().filter((each) => each !== undefined);
    };
    return {
      title: `${name} with ${Object.keys({ ...options, ...asked }).join(', ') || 'its defaults'}`,
      run,
      inputs,
      results,
    };
  });
}
