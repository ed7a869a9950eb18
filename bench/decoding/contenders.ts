/** Who decodes. Each has the environment and settings of its namesake in ../contenders.ts, and a worker from here. */
import { join } from 'node:path';
import { type Contender, contenders as namesakes, nodeWorker, tunedMalloc } from '../contenders.js';
import { named } from '../named.js';
import { benchFolder } from '../paths.js';
import { madeBy, safetensorsFolder } from '../setup/model-files.js';
import { nativeProgram } from '../setup/native-program.js';
import { ensureLlamaCpp, ensurePython } from '../setup/peers.js';
import type { Decoder } from './models.js';
import { ggufFile, type GgufType } from './setup/llama-cpp.js';

const folder = join(benchFolder, 'decoding');

function like(name: string, command: Contender['command'], settings?: object): Contender {
  const namesake = named(namesakes, name);
  return {
    ...namesake,
    symbolicSizes: false,
    command,
    settings: (model) => ({ ...namesake.settings(model), tokens: model.newTokens, ...settings }),
  };
}

const tracefuse = (name: string, settings?: object): Contender =>
  like(name, () => nodeWorker('tracefuse.ts', folder), settings);

const pytorch = (name: string): Contender => ({
  ...like(name, () => [ensurePython(), join(folder, 'workers', 'pytorch_gpt2.py')]),
  onlyFor: ['gpt2'],
});

const onnxRuntime: Contender = {
  ...like('onnxruntime', () => nodeWorker('onnxruntime.ts', folder)),
  onlyFor: ['gpt2'],
  modelPath(model) {
    const target = (made: string): string => join(made, 'model.onnx');
    const args = (made: string): string[] => [safetensorsFolder(model), target(made)];
    return target(madeBy('decoding/setup/gpt2_onnx.py', ['onnx', model.name], args));
  },
};

export const llamaCpp = (type: GgufType): Contender => ({
  name: `llama.cpp-${type}`,
  role: 'peer',
  command: () => nodeWorker('llama-cpp.ts', folder),
  env: () => tunedMalloc,
  modelPath: (model) => ggufFile(model, type),
  settings: ({ newTokens }) => ({
    packagePath: ensureLlamaCpp().packagePath,
    // Its weights are then in huge pages.
    modelOptions: { useMmap: false },
    contextOptions: { contextSize: 1024, batchSize: 512, flashAttention: true },
    tokens: newTokens,
  }),
});

export const quantized: Contender = {
  ...tracefuse('tracefuse', { quantize: 'int8' }),
  name: 'tracefuse-int8',
  role: 'extra',
  onlyFor: ['gpt2'],
};

export const contenders: readonly Contender[] = [
  ...namesakes.filter(({ name }) => /^tracefuse(?:-avx2|-no-compiler)?$/.test(name)).map(({ name }) => tracefuse(name)),
  quantized,
  onnxRuntime,
  pytorch('torch-eager'),
  pytorch('torch-compile'),
  { ...llamaCpp('BF16'), onlyFor: ['smollm2'] },
];

/** Takes its turns like a contender, and only reads a buffer of the weights' size, once for each token. */
export function memoryReader({ bytesPerToken: bufferBytes, newTokens }: Decoder): Contender {
  return {
    name: 'read-memory',
    role: 'extra',
    command: () => nodeWorker('read-memory.ts', folder),
    env: () => ({}),
    modelPath: () => nativeProgram('decoding/read-memory.cc'),
    settings: () => ({ bufferBytes, bytesPerRead: newTokens * bufferBytes }),
  };
}
