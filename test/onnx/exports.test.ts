// Small models as PyTorch's two exporters write them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { explain } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import type { OnnxModel } from '../../lib/onnx/index.js';
import { assertNear, fixtures, runAsOneGraph, storedRuns } from './stored-runs.js';
import type { StoredRun } from './stored-runs.js';

/** `passes`: how many rewrites each must make at least. */
function describeExport(name: string, launches: number, passes: Record<string, number>, tolerance = 1e-4) {
  describe(`the export ${name}`, () => {
    let model: OnnxModel;
    let runs: StoredRun[];
    before(async () => {
      model = await loadOnnx(gunzipSync(readFileSync(`${fixtures}/${name}.onnx.gz`)));
      runs = await storedRuns(name, model);
    });

    it("gives ONNX Runtime's outputs eagerly", () => {
      for (const { feeds, output } of runs) assertNear(model.forward(feeds).output, output, tolerance);
    });

    it(`gives them as one graph with symbolic sizes, in at most ${launches} launches`, async () => {
      await model.warmup();
      for (const { feeds, output } of runs) assertNear(await runAsOneGraph(model, feeds, launches), output, tolerance);
    });

    it(`is rewritten by ${Object.keys(passes).join(', ')}`, async () => {
      const [graph] = (await explain((feeds: StoredRun['feeds']) => model.forward(feeds), runs[0].feeds)).graphs;
      for (const [pass, count] of Object.entries(passes))
        assert.ok(graph.passes[pass] >= count, `${pass} made ${graph.passes[pass]} rewrites`);
    });
  });
}

const twoLayers = { 'recognise-attention': 2, 'recognise-gelu': 2 };
const projections = { 'join-projections': 5 };
const norms = { 'recognise-norm': 5 };

describeExport('bert-dynamo', 25, { ...twoLayers, ...projections });
describeExport('bert-torchscript', 24, { ...twoLayers, ...projections, ...norms });
// A rounding error can move a quantised value by a whole step.
describeExport('bert-quantised', 37, { ...twoLayers, ...norms }, 0.05);
describeExport('vit-dynamo', 24, { ...twoLayers, ...projections });
describeExport('vit-torchscript', 19, { ...twoLayers, ...projections, ...norms });
for (const exporter of ['dynamo', 'torchscript']) {
  describeExport(`resnet-${exporter}`, 15, { 'keep-channels-last': 1 });
  describeExport(`ranking-${exporter}`, 5, { 'batch-bags': 8, 'batch-siblings': 8 });
}
