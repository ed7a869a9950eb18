// Compiles a layer or two of real models, at their real sizes, and runs nothing. Prints how many graphs that made.
import assert from 'node:assert/strict';
import { precompile } from '../../lib/capture/precompile.js';
import { compile, nn, relu, scaledDotProductAttention, zeros } from '../../lib/index.js';
import type { DType, Tensor } from '../../lib/index.js';
import { Config } from '../../lib/io/json.js';
import { bert } from '../../lib/models/architectures/bert.js';
import { llama } from '../../lib/models/architectures/llama.js';
import { ResNetClassifier } from '../../lib/models/blocks/resnet.js';
import { LanguageModel } from '../../lib/models/decoders/language-model.js';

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

const configWith = (fields: object) =>
  new Config('config.json', { vocab_size: 1000, max_position_embeddings: 512, num_hidden_layers: 1, ...fields });
assert.ok(bert.textEncoder && llama.decoder);

// MiniLM and BERT-base.
for (const size of [384, 768]) {
  const encoder = bert.textEncoder.create(configWith({ hidden_size: size, intermediate_size: 4 * size })).to(device);
  const batches = [input('int64', 32, 128), input('int64', 1, 16)].map((ids) => [ids, ids.to('int32')]);
  await compileFor((ids, mask) => encoder.forward(ids, mask), ...batches);
}

// SmolLM2-135M.
const sizes = { hidden_size: 576, intermediate_size: 1536, num_attention_heads: 9, num_key_value_heads: 3 };
const decoder = new LanguageModel(llama.decoder.create(configWith({ ...sizes, tie_word_embeddings: true }))).to(device);
for (const length of [1, 256]) await compileFor((ids) => decoder.forward(ids), [input('int64', 1, length)]);

// The stem and the first blocks of ResNet-50.
const stages = [256, 512].map((channels, at) => ({ channels, depth: 1, stride: at + 1, bottleneck: channels / 4 }));
const resnet = new ResNetClassifier({ stem: [64], stages, activation: relu }, 1000).to(device);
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
