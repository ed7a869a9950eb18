// Small files from each of onnxruntime's quantisers, which scripts/make-onnx-quantised-fixtures.py has stored.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { explain, exportCompiled, loadCompiled } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import type { NamedTensors } from '../../lib/onnx/index.js';
import { scratchFolder } from '../io/scratch.js';
import { compileNow } from '../support/compare.js';
import { assertQuantizedOutputs, quantizedFile, quantizedFiles, sampleOfQuantizedFiles } from './quantized-files.js';

async function graphOf(name: RegExp) {
  const { bytes, feeds } = quantizedFile(name);
  const model = await loadOnnx(bytes);
  return (await explain((given: NamedTensors) => model.forward(given), feeds)).graphs[0];
}

describe("files from onnxruntime's quantisers", () => {
  for (const file of quantizedFiles) {
    it(`${file.name} gives its results`, async () =>
      assertQuantizedOutputs(file, (await loadOnnx(file.bytes)).forward(file.feeds)));
  }

  it('give the same compiled, and through an export', async () => {
    const files = sampleOfQuantizedFiles;
    const models = await Promise.all(files.map(({ bytes }) => loadOnnx(bytes)));
    const feeds = files.map((file) => file.feeds);
    const all = (given: NamedTensors[]) => models.map((model, at) => model.forward(given[at]));
    const path = join(scratchFolder(), 'quantised.tracefuse');
    await exportCompiled(all, [[feeds]], path);
    const loaded = await loadCompiled<typeof all>(path, { trustKernels: true });
    for (const results of [compileNow(all, { fullgraph: true })(feeds), loaded(feeds)])
      files.forEach((file, at) => assertQuantizedOutputs(file, results[at]));
  });

  it('join the products of one input', async () => {
    for (const name of [/linears dynamic QInt8$/, /32 symmetric accuracy 4/])
      assert.equal((await graphOf(name)).passes['join-projections'], 2, String(name));
  });
});
