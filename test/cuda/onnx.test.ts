import assert from 'node:assert/strict';
import { loadOnnx } from '../../lib/onnx/index.js';
import { fileOf, operatorCases, tensorFrom } from '../onnx/cases.js';
import { assertAllClose, compileNow } from '../support/compare.js';

/** These make tensors of their own, which must be on the model's device. */
const names = [
  /^Range/,
  /^ConstantOfShape/,
  /^Shape/,
  /^Where/,
  /^Pad.*reflect/,
  /^GatherND/,
  /^OneHot/,
  /^ReduceMax.*\[2, 0\]/,
  /^AveragePool.*dilations/,
  /^MaxPool.*storage_order/,
  /^Resize.*crop/,
];

describe('an ONNX model on CUDA', () => {
  it("takes feeds from the CPU, and gives onnxruntime's results", async () => {
    const cases = names.map((name) => operatorCases.filter((each) => name.test(each.name))[0]);
    const files = cases.map((item) => fileOf(item, 1));
    const models = await Promise.all(files.map(({ bytes }) => loadOnnx(bytes, { device: 'cuda' })));
    const results = compileNow(() => models.flatMap((model, at) => Object.values(model.forward(files[at].feeds))))();
    assertAllClose(
      results,
      cases.flatMap(({ outputs }) => outputs.map(tensorFrom)),
    );
    assert.ok(results.every(({ device }) => device === 'cuda'));
  });
});
