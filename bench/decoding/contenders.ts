/** Who decodes. Each has the environment and settings of its namesake in ../contenders.ts, and a worker from here. */
import { join } from 'node:path';
import { type Contender, contenders as namesakes, nodeWorker } from '../contenders.js';
import { named } from '../named.js';
import { benchFolder } from '../paths.js';
import { madeBy, safetensorsFolder } from '../setup/model-files.js';
import { nativeProgram } from '../setup/native-program.js';
import { ensurePython } from '../setup/peers.js';
import { tokensPerCall } from './models.js';
import { ensureLlamaServer, ggufFile, llamaCppVersion } from './setup/llama-cpp.js';

const folder = join(benchFolder, 'decoding');

function like(name: string, command: Contender['command'], settings?: object): Contender {
  const namesake = named(namesakes, name);
  return {
    ...namesake,
    symbolicSizes: false,
    command,
    settings: (model) => ({ ...namesake.settings(model), tokens: tokensPerCall, ...settings }),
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

/** conda-forge builds it for any x64 CPU, with no AVX. So it is shown, but is no peer to take a ratio to. */
const llamaCpp: Contender = {
  name: 'llama.cpp',
  role: 'extra',
  onlyFor: ['smollm2'],
  command: () => nodeWorker('llama-cpp.ts', folder),
  env: () => ({}),
  modelPath: ggufFile,
  settings: () => ({ server: ensureLlamaServer(), version: llamaCppVersion, tokens: tokensPerCall }),
};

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
  llamaCpp,
];

/** Takes its turns like a contender, and only reads a buffer of the weights' size, once for each token. */
export function memoryReader(bufferBytes: number): Contender {
  return {
    name: 'read-memory',
    role: 'extra',
    command: () => nodeWorker('read-memory.ts', folder),
    env: () => ({}),
    modelPath: () => nativeProgram('decoding/read-memory.cc'),
    settings: () => ({ bufferBytes, bytesPerRead: tokensPerCall * bufferBytes }),
  };
}
