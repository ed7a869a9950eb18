import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { loadEmbedder, loadImageClassifier } from '../../lib/models/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import type { NamedTensors } from '../../lib/onnx/index.js';
import { runCommand } from '../cli/run-command.js';
import { scratchFolder } from '../io/scratch.js';
import { assertNear, fixtures, storedRuns } from '../onnx/stored-runs.js';
import { declared, floats, ints, modelOf, node } from '../onnx/write.js';
import { assertClose, random } from '../support/compare.js';
import { assertSameTree, exported, roundTrip, withoutCompiler } from './support.js';

const onnxBytes = (name: string) => gunzipSync(readFileSync(`${fixtures}/${name}.onnx.gz`));

async function assertOnItsKernels<Args extends unknown[]>(
  fn: (...args: Args) => Tensor,
  examples: Args[],
  others: Args[],
) {
  const path = await exported(fn, examples, { targets: ['baseline'] });
  await withoutCompiler(async () => {
    const f = await tf.loadCompiled<typeof fn>(path, { trustKernels: true });
    for (const args of others) assertClose(f(...args), fn(...args), 1e-4);
    assert.deepEqual([f.stats().compiledRuns, f.stats().eagerRuns], [others.length, 0]);
  });
}

describe("a built-in model's module, exported,", () => {
  it('holds layers in 8 and 4 bits as they are', async () => {
    const [first, second] = (['w8a8', 'w4a8'] as const).map((kind) => tf.nn.quantize(new tf.nn.Linear(40, 40), kind));
    const fn = (x: Tensor) => second.forward(first.forward(x).relu());
    await assertOnItsKernels(fn, [[random(3, 40)], [random(5, 40)]], [[random(17, 40)]]);
  });

  it('encodes any batch and length', async () => {
    const { module } = await loadEmbedder('test/fixtures/models/tiny-bert');
    const tokens = (...shape: number[]): [Tensor, Tensor] => [
      tf.rand(shape).mul(20).to('int64'),
      tf.ones(shape, { dtype: 'int64' }),
    ];
    await assertOnItsKernels(
      (ids, mask) => module.forward(ids, mask),
      [tokens(2, 5), tokens(3, 8)],
      [tokens(1, 1), tokens(1, 9), tokens(7, 1), tokens(4, 4)],
    );
  });

  it('classifies any batch and image size', async () => {
    const { module } = await loadImageClassifier('test/fixtures/encoders/tiny-resnet');
    const image = (batch: number, height: number, width: number): [Tensor] => [random(batch, 3, height, width)];
    await assertOnItsKernels(
      (pixels) => module.forward(pixels),
      [image(1, 32, 40), image(2, 64, 48)],
      [image(1, 1, 1), image(3, 33, 70), image(1, 224, 224)],
    );
  });
});

describe('an ONNX model, exported,', () => {
  for (const name of ['bert-dynamo', 'bert-torchscript', 'ranking-dynamo']) {
    it(`gives ONNX Runtime's outputs at other sizes: ${name}`, () =>
      withoutCompiler(async () => {
        const model = await loadOnnx(onnxBytes(name));
        const runs = await storedRuns(name, model);
        const folder = scratchFolder();
        writeFileSync(join(folder, 'model.onnx'), onnxBytes(name));
        const { status, stderr } = await runCommand(['export', join(folder, 'model.onnx'), '--targets', 'none']);
        assert.equal(status, 0, stderr);
        const f = await tf.loadCompiled<(feeds: NamedTensors) => NamedTensors>(join(folder, 'model.tracefuse'));
        for (const { feeds, output } of runs) assertNear(f(feeds).output, output, 1e-4);
      }));
  }

  it('follows the arithmetic that it does on shapes', () =>
    withoutCompiler(async () => {
      const nodes = [
        node('shape = Shape(x)'),
        node('rows = Gather(shape, zero)'),
        node('more = Add(rows, one)'),
        node('half = Div(more, two)'),
        node('ends = Unsqueeze(half, first)'),
        node('head = Slice(x, first, ends)'),
        node('count = Size(x)'),
        node('divisor = Cast(count)', { to: 1 }),
        node('scaled = Div(x, divisor)'),
        node('counted = Range(zero, half, one)'),
        node('turned = Slice(shape, last, far, first, last)'),
        node('filled = ConstantOfShape(turned)'),
        node('image = Unsqueeze(x, leading)'),
        node('resized = Resize(image, , scales)', { mode: 'linear' }),
      ];
      const lists = { zero: 0, one: 1, two: 2, first: [0], last: [-1], far: [-9], leading: [0, 1] };
      const constants = [
        ...Object.entries(lists).map(([name, value]) => ints(name, value)),
        floats('scales', [4], [1, 1, 2, 2]),
      ];
      const outputs = ['head', 'scaled', 'counted', 'filled', 'turned', 'resized'];
      const model = await loadOnnx(
        modelOf({ nodes, constants, inputs: [declared('x', 'float32', ['a', 'b'])], outputs }),
      );
      const f = await roundTrip(
        (feeds: NamedTensors) => model.forward(feeds),
        [[{ x: random(3, 5) }], [{ x: random(4, 7) }]],
      );
      for (const x of [random(1, 1), random(9, 2), random(6, 1)]) assertSameTree(f({ x }), model.forward({ x }));
    }));
});

describe('tracefuse export, and then run', () => {
  const folder = scratchFolder();
  const [model, file, inputs, outputs] = ['model.onnx', 'other.bin', 'in.safetensors', 'out.safetensors'].map((name) =>
    join(folder, name),
  );
  before(() => {
    const nodes = [
      node('y = Neg(x)'),
      node('size = Size(x)'),
      node('wide = Cast(size)', { to: 1 }),
      node('root = Sqrt(wide)'),
      node('z = Div(y, root)'),
    ];
    writeFileSync(
      model,
      modelOf({ nodes: nodes.slice(0, 1), inputs: [declared('x', 'float32', ['batch', 'width'])], outputs: ['y'] }),
    );
    writeFileSync(
      join(folder, 'root.onnx'),
      modelOf({ nodes, inputs: [declared('x', 'float32', ['batch'])], outputs: ['z'] }),
    );
  });

  it('keeps the sizes that are not fixed, by their names', async () => {
    const { stdout } = await runCommand(['export', model, '-o', file, '--size', 'width=2', '--targets', 'baseline']);
    assert.match(stdout, /^Wrote .*other\.bin: [\d.]+ MB\nSymbolic sizes: batch\nKernels: baseline\n$/);
    const listed = await runCommand(['run', file, '-n', '0', '--trust-kernels']);
    assert.equal(listed.stdout, 'Inputs:\n  x  float32[batch, 2]\nOutputs:\n  y  float32[batch, 2]\n');

    const x = random(5, 2);
    await tf.saveSafetensors(inputs, { x });
    const ran = await runCommand(['run', file, '--trust-kernels', '-i', inputs, '-o', outputs, '-n', '2']);
    assert.match(ran.stdout, /A run: 1 kernels, 0 graph breaks/);
    assertClose((await tf.loadSafetensors(outputs)).y, x.neg());
  });

  it('says in one line what is wrong', async () => {
    const fails = async (status: number, message: RegExp, ...args: string[]) => {
      const result = await runCommand(args);
      assert.match(result.stderr, message);
      assert.equal(result.status, status);
    };
    await fails(
      1,
      /^tracefuse: .*a number that div takes in .*Div.* Fix the sizes that it depends on\n$/,
      'export',
      join(folder, 'root.onnx'),
    );
    await fails(2, /--output would replace/, 'export', model, '-o', model);
    await fails(2, /no input or symbolic size "depth"/, 'export', model, '-s', 'depth=3');
    await fails(2, /--trust-kernels is for a file from/, 'run', model, '--trust-kernels');
  });
});
