/** tracefuse on an exported file, with none of the model's code. */
import { createRequire } from 'node:module';
import { loadCompiled, tensor } from 'tracefuse';
import type { Inputs, LoadRequest } from '../protocol.js';
import { type Call, type Runner, serve, typedValues } from './serve.js';
import { verifier } from './verifier.js';

async function load({ kind, path }: LoadRequest): Promise<Runner> {
  const { version } = createRequire(import.meta.url)('tracefuse/package.json') as { version: string };
  const forward = await loadCompiled(path, { trustKernels: true });
  const names = kind === 'text-encoder' ? ['input_ids', 'attention_mask', 'token_type_ids'] : ['pixel_values'];
  const bind = (inputs: Inputs): Call => {
    const feeds = names.map((name) => ({ values: typedValues(inputs[name]), shape: inputs[name].shape }));
    return async () => {
      const result = forward(...feeds.map(({ values, shape }) => tensor(values, { shape })));
      return { shape: result.shape, data: await result.data('float32') };
    };
  };
  return { version, bind, verify: verifier(() => forward.stats()) };
}

await serve(load);
