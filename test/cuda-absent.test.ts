import assert from 'node:assert/strict';
import { compile, loadSafetensors, nn, ones, rand, saveSafetensors, tensor, zeros } from '../lib/index.js';
import { join } from 'node:path';
import { loadEmbedder, loadGenerator } from '../lib/models/index.js';
import { scratchFolder } from './io/scratch.js';

describe('with no CUDA driver', () => {
  const before = process.env.TRACEFUSE_CUDA_DRIVER;
  beforeEach(() => void (process.env.TRACEFUSE_CUDA_DRIVER = '/nonexistent/libcuda.so.1'));
  afterEach(() => {
    if (before === undefined) delete process.env.TRACEFUSE_CUDA_DRIVER;
    else process.env.TRACEFUSE_CUDA_DRIVER = before;
  });

  const refusal = /device "cuda(:1)?" is not available: the CUDA driver cannot be opened .*TRACEFUSE_CUDA_DRIVER/;

  it('each way of asking for a GPU throws, and none gives the CPU', () => {
    for (const call of [
      () => zeros([1], { device: 'cuda' }),
      () => rand([1], { device: 'cuda:0' }),
      () => tensor(1, { device: 'cuda:1' }),
      () => ones([1]).to('cuda'),
      () => compile(() => ones([1]).to('cuda'))(),
      () => new nn.Linear(2, 2).to('cuda'),
      () => new nn.KVCache({ layers: 1, heads: 1, features: 1, device: 'cuda' }),
    ]) {
      assert.throws(call, refusal);
    }
  });

  it('the loaders refuse before they look for the model', async () => {
    await assert.rejects(loadEmbedder('/nonexistent', { device: 'cuda' }), refusal);
    await assert.rejects(loadGenerator('/nonexistent', { device: 'cuda' }), refusal);
    const path = join(scratchFolder(), 'empty.safetensors');
    await saveSafetensors(path, {});
    await assert.rejects(loadSafetensors(path, { device: 'cuda' }), refusal);
  });

  it('a library that is no driver is named', () => {
    process.env.TRACEFUSE_CUDA_DRIVER = 'libm.so.6';
    assert.throws(() => zeros([1], { device: 'cuda' }), /device "cuda" is not available: .*libm\.so\.6/);
  });

  it('a name that is no device is a TypeError', () => {
    for (const device of ['gpu', 'cuda:', 'cuda:-1', 'cuda:01', 'cuda:1e3', 'CUDA', 0]) {
      assert.throws(() => zeros([1], { device: device as never }), { name: 'TypeError', message: /is not a device/ });
    }
  });
});
