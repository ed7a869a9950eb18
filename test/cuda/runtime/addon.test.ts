import assert from 'node:assert/strict';
import { builtInLaunch } from '../../../lib/execute/cuda-loader.js';
import { native } from '../../../lib/runtime/addon.js';
import { Gpu } from '../../../lib/runtime/cuda/gpu.js';
import type { DeviceBytes } from '../../../lib/runtime/cuda/memory.js';
import { PlanWriter } from '../../../lib/runtime/plan.js';
import { throwFaultOf, waitFor } from '../../../lib/runtime/queue.js';

describe("the addon's checks for a GPU", () => {
  let gpu: Gpu;
  let bytes: DeviceBytes;
  before(() => {
    gpu = new Gpu(0);
    bytes = gpu.memory.allocate(64);
  });

  function run(kernel: number, length: number, sizes: number[] = []) {
    const writer = new PlanWriter(0);
    writer.launch(kernel, 1, sizes.length, 0);
    writer.operand(0, 0, 0, 'uint8', [length], [1]);
    for (const size of sizes) writer.number(size);
    const job = gpu.submit({
      table: writer.finish(),
      gpu,
      buffers: [bytes],
      sources: [],
      bytes: 0,
      olderBytes: 0,
      small: false,
    });
    if (job !== undefined) waitFor(job);
    throwFaultOf(job);
  }

  it('refuse what lies outside a block', () => {
    run(builtInLaunch('memset'), 64);
    assert.throws(() => run(builtInLaunch('memset'), 65), /malformed plan/);
    const { id } = bytes.block;
    for (const part of [
      [id, 1, 64],
      [id + 1, 0, 64],
      [id, -1, 64],
      [id, 0],
      [id, 0, 63],
    ]) {
      const transfer = () => native().engine.transfer(gpu.facts, true, Float64Array.from(part), new Uint8Array(64));
      assert.throws(transfer, /inside a block|three whole numbers|differ in length/);
    }
    assert.throws(() => native().engine.transfer({} as never, true, new Float64Array(3), new Uint8Array()), /a Gpu/);
  });

  it('refuse a launch that the driver would', () => {
    const source = 'extern "C" __global__ void idle(void* fault, unsigned char* bytes) {}\n';
    const { first } = gpu.modules.find({ source, names: ['idle'] });
    run(first, 64, [1, 32]);
    assert.throws(() => run(first + 1, 64, [1, 32]), /kernel's number/);
    assert.throws(() => run(first, 64), /no grid/);
    assert.throws(() => run(first, 64, [2 ** 31, 32]), /blocks are out of range/);
    assert.throws(() => run(first, 64, [1, 1025]), /threads are out of range/);
    assert.throws(() => run(builtInLaunch('cublasLt'), 64), /three or four/);
  });
});
