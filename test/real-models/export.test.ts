import assert from 'node:assert/strict';
import { loadCompiled } from '../../lib/index.js';
import { withModelFiles } from '../../lib/io/model-files.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import type { NamedTensors } from '../../lib/onnx/index.js';
import { runCommand } from '../cli/run-command.js';
import { newPath, withoutCompiler } from '../export/support.js';
import { assertNear, storedRuns } from '../onnx/stored-runs.js';
import { orSkip } from './network.js';

const [nameOrFolder, file] = ['Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx'];

describe(`tracefuse export of ${nameOrFolder}`, () => {
  it("gives ONNX Runtime's outputs at any batch and length, on its own kernels", async function () {
    const source = await orSkip(
      this,
      withModelFiles('test', { nameOrFolder, probe: file }, {}, (files) => files.require(file)),
    );
    const path = newPath();
    const { stdout, stderr } = await runCommand(['export', source, '--output', path]);
    assert.match(stdout, /Symbolic sizes: batch_size, sequence_length/, stderr);
    const runs = await storedRuns('minilm', await loadOnnx(source));
    await withoutCompiler(async () => {
      const f = await loadCompiled<(feeds: NamedTensors) => NamedTensors>(path, { trustKernels: true });
      for (const { feeds, output } of runs) {
        assertNear(f(feeds).last_hidden_state, output, 1e-4);
        const firstText = Object.fromEntries(Object.entries(feeds).map(([name, feed]) => [name, feed.slice(0, 0, 1)]));
        assertNear(f(firstText).last_hidden_state, output.slice(0, 0, 1), 1e-4);
      }
      assert.deepEqual([f.stats().compiledRuns, f.stats().eagerRuns], [2 * runs.length, 0]);
    });
  });
});
