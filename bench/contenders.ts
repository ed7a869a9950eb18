/** Who is measured, and with which settings. A peer's are the fastest that were found for it. */
import { join } from 'node:path';
import type { Model } from './models.js';
import { benchFolder } from './paths.js';
import { exportedFile, fusedOnnxFile, onnxFile, safetensorsFolder } from './setup/model-files.js';
import { ensureOnnxRuntime, ensurePython } from './setup/peers.js';

/** The methods install or download what they need, so a run sets up only the contenders that it uses. */
export interface Contender {
  readonly name: string;
  /** The subject and each extra, another way to run tracefuse, are compared with the fastest peer. */
  readonly role: 'subject' | 'peer' | 'extra';
  /** Whether its compile time from an empty cache is measured. */
  readonly coldCompile?: boolean;
  /** Whether it first sees the model's primer, to compile one variant for all sizes. */
  readonly symbolicSizes?: boolean;
  /** The names of the only models that it is meant for. */
  readonly onlyFor?: readonly string[];
  command(): readonly string[];
  env(threads: number, cacheFolder: string): Record<string, string>;
  modelPath(model: Model): string;
  /** Passed to its worker with the model. */
  settings(model: Model): object;
}

type Library = Pick<Contender, 'command' | 'env' | 'modelPath'>;

export const nodeWorker = (file: string, folder = benchFolder): string[] => [
  process.execPath,
  '--import',
  'tsx',
  join(folder, 'workers', file),
];

/** Huge pages, and freed memory kept in the process, so that a peer's large intermediates cause no page faults. */
export const tunedMalloc = {
  GLIBC_TUNABLES: 'glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296',
};

export const tracefuse: Library = {
  command: () => nodeWorker('tracefuse.ts'),
  env: (threads, cacheFolder) => ({ TRACEFUSE_THREADS: String(threads), TRACEFUSE_CACHE: cacheFolder }),
  modelPath: safetensorsFolder,
};

export const tracefuseOnnx: Omit<Contender, 'role' | 'modelPath'> = {
  ...tracefuse,
  name: 'tracefuse-onnx',
  command: () => nodeWorker('tracefuse-onnx.ts'),
  settings: () => ({}),
};

export const onnxRuntime: Library & Pick<Contender, 'settings'> = {
  command: () => nodeWorker('onnxruntime.ts'),
  env: () => ({ ...tunedMalloc, ORT_DISABLE_TELEMETRY: '1' }),
  modelPath: onnxFile,
  settings: () => ({
    packagePath: ensureOnnxRuntime(),
    sessionOptions: {
      graphOptimizationLevel: 'all',
      executionMode: 'sequential',
      interOpNumThreads: 1,
      // Errors only.
      logSeverityLevel: 3,
      // Smaller blocks of work, claimed as threads come free.
      extra: { session: { dynamic_block_base: '4' } },
    },
  }),
};

const pytorch: Library = {
  command: () => [ensurePython(), join(benchFolder, 'workers', 'pytorch.py')],
  env: (threads, cacheFolder) => ({
    ...tunedMalloc,
    OMP_NUM_THREADS: String(threads),
    MKL_NUM_THREADS: String(threads),
    TORCHINDUCTOR_FREEZING: '1',
    TORCHINDUCTOR_CACHE_DIR: join(cacheFolder, 'inductor'),
    // Inductor keeps its precompiled headers in the temporary folder, wherever its cache is.
    TMPDIR: cacheFolder,
  }),
  modelPath: safetensorsFolder,
};

const openVino: Library & Pick<Contender, 'settings'> = {
  command: () => [ensurePython(), join(benchFolder, 'workers', 'openvino_runtime.py')],
  env: () => tunedMalloc,
  modelPath: onnxFile,
  settings: () => ({
    properties: {
      PERFORMANCE_HINT: 'LATENCY',
      NUM_STREAMS: '1',
      // Its default is bfloat16 on a CPU that has that.
      INFERENCE_PRECISION_HINT: 'f32',
      // Otherwise it takes one thread for each core, which may be fewer than the others have.
      ENABLE_HYPER_THREADING: true,
    },
  }),
};

const compileOptionsFor = ({ primer }: Model): object => (primer === undefined ? {} : { dynamic: true });

function compiledWith(env: Record<string, string>): Omit<Contender, 'name' | 'role'> {
  return {
    ...tracefuse,
    symbolicSizes: true,
    env: (threads, cacheFolder) => ({ ...tracefuse.env(threads, cacheFolder), ...env }),
    settings: (model) => ({ compileOptions: compileOptionsFor(model) }),
  };
}

const transformers = ['minilm', 'bert-base', 'mpnet', 'distilbert', 'vit-base', 'dinov2-small'];

export const contenders: readonly Contender[] = [
  { ...compiledWith({}), name: 'tracefuse', role: 'subject', coldCompile: true },
  {
    ...compiledWith({}),
    name: 'tracefuse-pure',
    role: 'extra',
    settings: (model) => ({ compileOptions: { ...compileOptionsFor(model), pure: true } }),
  },
  ...(process.arch === 'x64'
    ? [{ ...compiledWith({ TRACEFUSE_ISA: 'avx2' }), name: 'tracefuse-avx2', role: 'extra' } as const]
    : []),
  {
    ...compiledWith({ CXX: 'no-compiler' }),
    name: 'tracefuse-no-compiler',
    role: 'extra',
    settings: (model) => ({ compileOptions: compileOptionsFor(model), prebuiltOnly: true }),
  },
  {
    name: 'tracefuse-export',
    role: 'extra',
    onlyFor: ['minilm', 'resnet-50'],
    command: () => nodeWorker('tracefuse-export.ts'),
    env: (threads, cacheFolder) => ({ ...tracefuse.env(threads, cacheFolder), CXX: 'no-compiler' }),
    modelPath: exportedFile,
    settings: () => ({}),
  },
  { ...tracefuse, name: 'tracefuse-eager', role: 'extra', settings: () => ({}) },
  { ...onnxRuntime, name: 'onnxruntime', role: 'peer' },
  { ...onnxRuntime, name: 'onnxruntime-fused', role: 'peer', onlyFor: transformers, modelPath: fusedOnnxFile },
  { ...openVino, name: 'openvino', role: 'peer' },
  { ...pytorch, name: 'torch-eager', role: 'peer', settings: () => ({}) },
  { ...pytorch, name: 'torch-compile', role: 'peer', coldCompile: true, settings: () => ({ inductorOptions: {} }) },
  {
    ...pytorch,
    name: 'torch-autotune',
    role: 'peer',
    settings: () => ({ inductorOptions: { max_autotune: true, cpp_wrapper: true, 'cpp.enable_concat_linear': true } }),
  },
];
