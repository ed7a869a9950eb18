/** The tracefuse contenders, written as a user of the package would write them. */
import { createRequire } from 'node:module';
import { compile, type Tensor, tensor } from 'tracefuse';
import { loadEmbedder } from 'tracefuse/models';
import type { Inputs, LoadRequest, ModelKind } from '../protocol.js';
import { type Call, type Runner, serve, typedValues } from './serve.js';

interface Settings {
  readonly compile: boolean;
}

type Forward = (...inputs: Tensor[]) => Tensor;

interface LoadedModel {
  /** The order of `forward`'s arguments. */
  readonly inputNames: readonly string[];
  readonly forward: Forward;
}

const loaders: Record<ModelKind, (folder: string) => Promise<LoadedModel>> = {
  'text-encoder': async (folder) => {
    const embedder = await loadEmbedder(folder);
    return {
      inputNames: ['input_ids', 'attention_mask', 'token_type_ids'],
      forward: (ids: Tensor, mask: Tensor, types: Tensor) => embedder.module.encoder.forward(ids, mask, types),
    };
  },
};

function bind({ inputNames, forward }: LoadedModel, inputs: Inputs): Call {
  const feeds = inputNames.map((name) => ({ values: typedValues(inputs[name]), shape: [...inputs[name].shape] }));
  return async () => {
    const result = forward(...feeds.map(({ values, shape }) => tensor(values, { shape })));
    return { shape: result.shape, data: (await result.data()) as Float32Array };
  };
}

async function load({ kind, path, settings }: LoadRequest<Settings>): Promise<Runner> {
  const { version } = createRequire(import.meta.url)('tracefuse/package.json') as { version: string };
  const model = await loaders[kind](path);
  if (!settings.compile) return { version, bind: (inputs) => bind(model, inputs) };

  const compiled = compile(model.forward, { dynamic: true });
  return {
    version,
    bind: (inputs) => bind({ ...model, forward: compiled }, inputs),
    ready: () => compiled.ready(),
    async verify(calls) {
      const before = compiled.stats();
      const result = await calls();
      const after = compiled.stats();
      const allCompiled = after.compiledRuns - before.compiledRuns >= after.calls - before.calls;
      if (!allCompiled || after.eagerRuns !== before.eagerRuns) {
        const change = `from ${JSON.stringify(before)} to ${JSON.stringify(after)}`;
        throw new Error(`not every call ran on generated kernels: stats() went ${change}`);
      }
      return result;
    },
  };
}

await serve(load);
