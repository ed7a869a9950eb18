// The stand-ins' race check, on the product's own kernels: each barrier is taken out in turn.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describeOnStandIns } from './support.js';

/** For each header, a function of `ones(...shape)` that needs all of its barriers. */
const programs = {
  'reduce.h': 'ones(2, 4096).layerNorm([4096])',
  'tiled_attention.h': 'tf.scaledDotProductAttention(ones(1, 1, 40, 32), ones(1, 1, 70, 32), ones(1, 1, 70, 32))',
  'sort.h': 'ones(1500).cumsum(0).neg().argsort()',
  'scan.h': 'ones(3000).cumsum(0)',
};

const urlOf = (path: string) => JSON.stringify(new URL(`../../${path}`, import.meta.url).href);

/** Runs the program, compiled, with one text replaced in its source. A fault ends the device's use, so each has a process. */
function runEdited(program: string, text: string, edited: string) {
  const script = `
    import * as tf from ${urlOf('lib/index.ts')};
    import { inlineHeaders } from ${urlOf('lib/runtime/cuda/headers.ts')};
    import { GpuModules } from ${urlOf('lib/runtime/cuda/modules.ts')};
    const { find } = GpuModules.prototype;
    GpuModules.prototype.find = function ({ source, names }) {
      return find.call(this, { source: inlineHeaders(source).replace(process.argv[1], () => process.argv[2]), names });
    };
    const ones = (...shape) => tf.ones(shape).to('cuda');
    tf.compile(() => ${program}, { background: false })().dataSync();`;
  const args = ['--import=tsx', '--input-type=module', '-e', script, text, edited];
  return spawnSync(process.execPath, args, { env: { ...process.env, STANDIN_NVRTC: '' }, encoding: 'utf8' });
}

describeOnStandIns('a barrier that is removed from a kernel', () => {
  for (const [header, program] of Object.entries(programs)) {
    it(`is caught, for each in ${header}`, () => {
      const whole = readFileSync(new URL(`../../native/cuda/device/${header}`, import.meta.url), 'utf8');
      const text = whole.slice(whole.indexOf('namespace tf'));
      const intact = runEdited(program, text, text);
      assert.deepEqual([intact.status, intact.stderr], [0, '']);

      const barriers = [...text.matchAll(/__sync(threads|warp)\(\)/g)];
      assert.ok(barriers.length > 0);
      for (const { index, 0: barrier } of barriers) {
        const { status, stderr } = runEdited(program, text, text.slice(0, index) + text.slice(index + barrier.length));
        assert.match(stderr, /race in shared memory/, `not missed before: ${text.slice(index, index + 200)}`);
        assert.match(stderr, /CUDA_ERROR_LAUNCH_FAILED/);
        assert.equal(status, 1);
      }
    });
  }
});
