// The feeds and ONNX Runtime's outputs that scripts/make-onnx-model-fixtures.py has stored.
import assert from 'node:assert/strict';
import { loadSafetensors } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { OnnxModel } from '../../lib/onnx/index.js';

export const fixtures = 'test/fixtures/onnx-models';

export interface StoredRun {
  readonly feeds: Record<string, Tensor>;
  readonly output: Tensor;
}

/** They differ in every symbolic size. */
export async function storedRuns(name: string, { inputs }: OnnxModel): Promise<StoredRun[]> {
  const tensors = await loadSafetensors(`${fixtures}/${name}.safetensors`);
  return [0, 1].map((run) => ({
    feeds: Object.fromEntries(inputs.map((input) => [input.name, tensors[`${run}.${input.name}`]])),
    output: tensors[`${run}.output`],
  }));
}

export function assertNear(actual: Tensor, expected: Tensor, shareOfLargest: number) {
  assert.deepEqual(actual.shape, expected.shape);
  const share = actual.sub(expected).abs().amax().div(expected.abs().amax()).item();
  assert.ok(share <= shareOfLargest, `it is off by ${share} of the largest output`);
}

/** The first output. `model` is warm, and must run as one graph with no further compile. */
export async function runAsOneGraph(model: OnnxModel, feeds: StoredRun['feeds'], maxLaunches: number) {
  const before = model.stats();
  const results = await model.run(feeds);
  const after = model.stats();
  const expected = { ...before, calls: before.calls + 1, compiledRuns: before.compiledRuns + 1, graphBreaks: 0 };
  assert.deepEqual(after, { ...expected, kernelLaunches: after.kernelLaunches });
  const launches = after.kernelLaunches - before.kernelLaunches;
  assert.ok(launches <= maxLaunches, `${launches} launches`);
  return results[model.outputs[0].name];
}
