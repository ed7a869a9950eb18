// Compiles a layer or two of real models, at their real sizes, and runs nothing. Prints how many graphs that made.
import { precompile } from '../../lib/capture/precompile.js';
import { compile, gelu, nn, relu, scaledDotProductAttention, silu, zeros } from '../../lib/index.js';
import type { DType, Tensor } from '../../lib/index.js';
import { Bert } from '../../lib/models/bert.js';
import { LanguageModel } from '../../lib/models/decoders/language-model.js';
import { Llama } from '../../lib/models/decoders/llama.js';
import { ResNet } from '../../lib/models/vision/resnet.js';

const device = 'cuda';
const input = (dtype: DType, ...shape: number[]) => zeros(shape, { dtype }).to(device);

let compiles = 0;

/** The first call's sizes are fixed in the kernels, and a second's are symbolic. */
async function compileFor(fn: (...args: Tensor[]) => Tensor | Tensor[], ...calls: Tensor[][]) {
  const compiled = compile(fn, { fullgraph: true });
  for (const args of calls) {
    precompile(() => compiled(...args));
    await compiled.ready();
  }
  compiles += compiled.stats().compiles;
}

const shared = { vocabularySize: 1000, positions: 512, layers: 1, eps: 1e-6 };

// MiniLM and BERT-base.
for (const hiddenSize of [384, 768]) {
  const sizes = { hiddenSize, intermediateSize: 4 * hiddenSize, heads: 12, headSize: hiddenSize / 12 };
  const bert = new Bert({ ...shared, ...sizes, tokenTypes: 2, activation: gelu }).to(device);
  const batches = [input('int64', 32, 128), input('int64', 1, 16)].map((ids) => [ids, ids.to('int32')]);
  await compileFor((ids, mask) => bert.forward(ids, mask), ...batches);
}

// SmolLM2-135M.
const sizes = { hiddenSize: 576, intermediateSize: 1536, heads: 9, keyHeads: 3, headSize: 64 };
const rest = { activation: silu, tied: true, attentionBias: false, feedForwardBias: false };
const config = { ...shared, ...sizes, ...rest, frequencies: Array.from({ length: 32 }, (_, at) => 0.7 ** at) };
const llama = new Llama(config);
const decoder = new LanguageModel(config, llama, llama.embed_tokens).to(device);
for (const length of [1, 256]) await compileFor((ids) => decoder.forward(ids), [input('int64', 1, length)]);

// The stem and the first blocks of ResNet-50.
const stages = [256, 512].map((channels, at) => ({ channels, depth: 1, stride: at + 1 }));
const blocks = { stemChannels: 64, stages, bottleneck: true, stridesFirst: false };
const resnet = new ResNet({ ...blocks, activation: relu, labels: 1000 }).to(device);
await compileFor((pixels) => resnet.forward(pixels), [input('float32', 8, 3, 224, 224)]);

const norm = new nn.LayerNorm(1024).to(device);
await compileFor(
  (x, r) => norm.forward(x.add(r)).gelu().mul(r.sigmoid()),
  ...[2048, 100].map((rows) => [input('float32', rows, 1024), input('float32', rows, 1024)]),
);

// The widest heads, for many queries and for one.
for (const dtype of ['float32', 'float16', 'bfloat16'] as const) {
  await compileFor(
    (x) => [x, x.slice(2, 0, 1)].map((query) => scaledDotProductAttention(query, x, x)),
    [input(dtype, 1, 8, 1024, 128)],
  );
}

console.log(compiles);
