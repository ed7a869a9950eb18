import assert from 'node:assert/strict';
import { compile, explain, tensor } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import type { OnnxModel } from '../../lib/onnx/index.js';
import { assertClose } from '../support/compare.js';
import { bagCases } from './cases.js';

function feedsOf(model: OnnxModel, run: (typeof bagCases)[0]['runs'][0]) {
  return Object.fromEntries(model.inputs.map(({ name, dtype }) => [name, tensor(run[name], { dtype })]));
}

describe("PyTorch's loops for an embedding bag", () => {
  for (const { name, model: file, runs } of bagCases) {
    it(`are one op with PyTorch's results: ${name}`, async () => {
      const model = await loadOnnx(Buffer.from(file, 'base64'));
      const traced = compile((feeds) => model.forward(feeds), { fullgraph: true, backend: 'eager' });
      for (const run of runs) assertClose(traced(feedsOf(model, run)).pooled, tensor(run.pooled));
      const { graphs } = await explain((feeds) => model.forward(feeds), feedsOf(model, runs[0]));
      assert.equal(graphs[0].ops.filter((op) => op === 'embeddingBag').length, 1);
      if (name.includes('matrix')) assert.equal(graphs[0].kernels.length, 1);
    });
  }

  it('run as the loops that they are when they differ from the pattern', async () => {
    const sums = bagCases.filter(({ name }) => /^scaled sum.*any size/.test(name));
    assert.equal(sums.length, 2);
    for (const { model: file, runs } of sums) {
      // A name of the same length keeps the file sound.
      const edited = Buffer.from(
        Buffer.from(file, 'base64').toString('latin1').replaceAll('"\x03Mul', '"\x03Div'),
        'latin1',
      );
      const model = await loadOnnx(edited);
      const { scales, ...others } = feedsOf(model, runs[0]);
      assertClose(model.forward({ ...others, scales: scales.reciprocal() }).pooled, tensor(runs[0].pooled));
    }
  });
});
