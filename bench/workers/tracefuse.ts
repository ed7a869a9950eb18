/** The tracefuse contenders, written as a user of the package would write them. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { compile, type CompileOptions, loadSafetensors, type nn, type Tensor, tensor } from 'tracefuse';
import { loadEmbedder, loadImageClassifier, loadImageEmbedder, type ModelOptions } from 'tracefuse/models';
import type { Inputs, LoadRequest, ModelKind, Passing } from '../protocol.js';
import { operatorLoaders } from './operator-models.js';
import { alibiWindow } from './attention-model.js';
import { type Call, feeder, type Runner, serve, typedValues } from './serve.js';
import { NormGate, Recurrent, threeOp, Towers } from './small-models.js';
import { verifier } from './verifier.js';

type Precision = Pick<ModelOptions, 'quantize'>;

interface Settings extends Precision {
  /** None for eager mode. */
  readonly compileOptions?: CompileOptions;
  /** There is no C++ compiler, so `compile` runs its graphs on the prebuilt kernels. */
  readonly prebuiltOnly?: boolean;
}

type Forward = (...inputs: Tensor[]) => Tensor;

interface LoadedModel {
  /** The order of `forward`'s arguments. */
  readonly inputNames: readonly string[];
  readonly forward: Forward;
  /** Whether a call is so short that its caller would block on the result, not await it. */
  readonly blocks?: boolean;
}

async function withWeights(module: nn.Module & { forward: Forward }, folder: string): Promise<Forward> {
  module.loadStateDict(await loadSafetensors(join(folder, 'model.safetensors')));
  return module.forward.bind(module);
}

const loaders: Record<Exclude<ModelKind, 'decoder'>, (folder: string, options: Precision) => Promise<LoadedModel>> = {
  ...operatorLoaders,
  'text-encoder': async (folder, options) => {
    const embedder = await loadEmbedder(folder, options);
    return {
      inputNames: ['input_ids', 'attention_mask', 'token_type_ids'],
      forward: (ids: Tensor, mask: Tensor, types: Tensor) => embedder.module.encoder.forward(ids, mask, types),
    };
  },
  'image-classifier': async (folder, options) => {
    const { module } = await loadImageClassifier(folder, options);
    return { inputNames: ['pixel_values'], forward: (pixels: Tensor) => module.forward(pixels) };
  },
  'image-embedder': async (folder, options) => {
    const { module } = await loadImageEmbedder(folder, options);
    return { inputNames: ['pixel_values'], forward: (pixels: Tensor) => module.forward(pixels) };
  },
  'alibi-window': async () => ({ inputNames: ['query', 'key', 'value'], forward: alibiWindow() }),
  'three-op': async () => ({ inputNames: ['x'], forward: threeOp, blocks: true }),
  towers: async (folder) => ({ inputNames: ['x'], forward: await withWeights(new Towers(), folder), blocks: true }),
  lstm: async (folder) => ({ inputNames: ['x'], forward: await withWeights(new Recurrent(), folder) }),
  'norm-gate': async (folder) => ({ inputNames: ['x', 'r'], forward: await withWeights(new NormGate(), folder) }),
};

function bind({ inputNames, forward, blocks }: LoadedModel, inputs: Inputs, { held, unread, transfer }: Passing): Call {
  const feeds = inputNames.map((name) => ({ values: typedValues(inputs[name]), shape: [...inputs[name].shape] }));
  if (transfer) {
    let into: Float32Array | undefined;
    return async () => {
      const given = feeds.map(({ values, shape }) => tensor(values, { shape, transfer }));
      const result = forward(...given);
      const data = (into ??= new Float32Array(result.shape.reduce((count, size) => count * size)));
      await result.data({ into });
      result.dispose();
      // A peer's caller still has its inputs after a call, so this one takes them back.
      for (const [at, input] of given.entries()) feeds[at].values = (await input.data({ transfer })) as Float32Array;
      return { shape: result.shape, data };
    };
  }
  const feed = feeder(() => feeds.map(({ values, shape }) => tensor(values, { shape })), held);
  if (unread) {
    return async () => {
      const result = forward(...feed());
      // One element is there only once the whole run has finished.
      await result.flatten().slice(0, 0, 1).data();
      return {
        shape: result.shape,
        get data() {
          return result.dataSync() as Float32Array;
        },
      };
    };
  }
  if (blocks) {
    return () => {
      const result = forward(...feed());
      return { shape: result.shape, data: result.dataSync() as Float32Array };
    };
  }
  return async () => {
    const result = forward(...feed());
    return { shape: result.shape, data: (await result.data()) as Float32Array };
  };
}

async function load({ kind, path, settings }: LoadRequest<Settings>): Promise<Runner> {
  const { version } = createRequire(import.meta.url)('tracefuse/package.json') as { version: string };
  if (kind === 'decoder') throw new Error('a decoder needs the worker in decoding/');
  const model = await loaders[kind](path, { quantize: settings.quantize });
  if (!settings.compileOptions) return { version, bind: (inputs, passing) => bind(model, inputs, passing) };

  const compiled = compile(model.forward, settings.compileOptions);
  return {
    version,
    bind: (inputs, passing) => bind({ ...model, forward: compiled }, inputs, passing),
    ready: () => compiled.ready(),
    verify: verifier(() => compiled.stats(), settings.prebuiltOnly),
  };
}

await serve(load);
