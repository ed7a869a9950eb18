import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadSafetensors, saveSafetensors, tensor } from '../../lib/index.js';
import { runCommand } from '../cli/run-command.js';
import { scratchFolder } from '../io/scratch.js';
import { declared, modelOf, node } from './write.js';

describe('tracefuse run', () => {
  const folder = scratchFolder();
  const [model, inputs, outputs] = ['model.onnx', 'in.safetensors', 'out.safetensors'].map((name) =>
    join(folder, name),
  );

  before(() => {
    const parts = {
      nodes: [node('y = Neg(x)'), node('picked = Gather(x, ids)', { axis: 1 })],
      inputs: [declared('x', 'float32', ['batch', 2]), declared('ids', 'int64', ['batch'])],
      outputs: [declared('y', 'float32', ['batch', 2]), 'picked'],
    };
    writeFileSync(model, modelOf(parts));
  });

  it('prints the inputs and outputs', async () => {
    const { stdout } = await runCommand(['run', model, '-n', '0']);
    const lines = [
      'Inputs:',
      '  x    float32[batch, 2]',
      '  ids  int64[batch]',
      'Outputs:',
      '  y       float32[batch, 2]',
      '  picked  float32[...]',
    ];
    assert.equal(stdout, `${lines.join('\n')}\n`);
  });

  it('times random inputs of the sizes that are asked for', async () => {
    const { stdout, status } = await runCommand(['run', model, '--size', 'batch=3', '--runs', '4']);
    assert.equal(status, 0);
    assert.match(stdout, /Computed:\n {2}y +float32\[3, 2\]\n {2}picked +float32\[3, 3\]\n/);
    assert.match(stdout, /\d kernels, 0 graph breaks\n4 runs: median [\d.]+ ms/);
  });

  it('takes inputs from a file, fits the others to them, and saves the outputs', async () => {
    await saveSafetensors(inputs, { x: tensor([1, 2, 3, 4, 5, 6], { shape: [3, 2] }) });
    assert.equal((await runCommand(['run', model, '-i', inputs, '-o', outputs, '-n', '1'])).status, 0);
    const { y, picked } = await loadSafetensors(outputs);
    assert.deepEqual(
      [[...y.dataSync()], picked.shape],
      [
        [-1, -2, -3, -4, -5, -6],
        [3, 3],
      ],
    );
  });

  it('fits sizes that have no name by their axes', async () => {
    const path = join(folder, 'unnamed.onnx');
    const pair = ['x', 'mask'].map((name) => declared(name, 'float32', ['', '']));
    writeFileSync(path, modelOf({ nodes: [node('y = Mul(x, mask)')], inputs: pair, outputs: ['y'] }));
    const { stdout } = await runCommand(['run', path, '-s', 'x=3x5', '-n', '1']);
    assert.match(stdout, /mask +float32\[3, 5\]/);
  });

  it('says what is wrong in one line', async () => {
    for (const [args, status, cause] of [
      [[], 2, /takes one ONNX file/],
      [[model, '-s', 'batch'], 2, /such as batch=8/],
      [[model, '-s', 'length=4'], 2, /no input or symbolic size "length"/],
      [[model, '-s', 'x=3x5'], 1, /"x" must be a tensor of float32\[batch, 2\], not float32\[3, 5\]/],
      [[join(folder, 'absent.onnx')], 1, /no such file/],
    ] as const) {
      const result = await runCommand(['run', ...args]);
      assert.match(result.stderr, cause);
      assert.deepEqual([result.status, result.stderr.trim().split('\n').length], [status, 1]);
    }
  });
});

describe('the protobuf reader', () => {
  const dist = fileURLToPath(new URL('../../dist', import.meta.url));

  function isImportedBy(file: string): boolean {
    const specifiers = [...readFileSync(file, 'utf8').matchAll(/^(?:import|export|\} from)[^"\n]*"([^"]+)";$/gm)].map(
      ([, each]) => each,
    );
    return specifiers.some((each) =>
      each.startsWith('.') ? isImportedBy(join(dirname(file), each)) : each.startsWith('@bufbuild/'),
    );
  }

  it('is loaded by tracefuse/onnx alone', () => {
    const entries = ['index.js', 'models/index.js', 'cli/main.js', 'onnx/index.js'];
    assert.deepEqual(
      entries.filter((entry) => isImportedBy(join(dist, entry))),
      ['onnx/index.js'],
    );
  });
});
