import assert from 'node:assert/strict';
import { cpuKernels } from '../../lib/lower/cpu/kernels.js';
import { cudaKernels } from '../../lib/lower/cuda/kernels.js';
import { chunks } from '../../lib/support/collections.js';
import { casesPerGraph, casesToCompile, compiledDisagreements } from '../tensor/compiled-ops.js';
import { disagreements } from '../tensor/op-agreement.js';
import { groups, load, run } from '../tensor/op-fixture.js';
import type { Argument, Call, Case } from '../tensor/op-fixture.js';

const creators = new Set([
  'arange',
  'eye',
  'full',
  'linspace',
  'ones',
  'zeros',
  'hannWindow',
  'hammingWindow',
  'blackmanWindow',
]);

const isObject = (argument: Argument | undefined) => typeof argument === 'object' && argument !== null;

function argumentOnGpu(argument: Argument): Argument {
  if (Array.isArray(argument)) return argument.map(argumentOnGpu);
  return isObject(argument) && 'op' in argument ? onGpu(argument) : argument;
}

/** Asks for a GPU wherever the call makes a tensor out of nothing. */
function onGpu<T extends Call>(call: T): T {
  const args = call.args.map(argumentOnGpu);
  if (!creators.has(call.op)) return { ...call, args };
  const last = args.at(-1);
  const given = isObject(last) && 'options' in last ? last.options : undefined;
  return { ...call, args: [...(given ? args.slice(0, -1) : args), { options: { ...given, device: 'cuda' } }] };
}

/** An op on numbers alone has no device to run on but the CPU. */
const hasDevice = (call: Case) =>
  creators.has(call.op) || call.args.flat().some((arg) => isObject(arg) && ('tensor' in arg || 'op' in arg));

describe('ops on a GPU agree with PyTorch', () => {
  it('have a kernel wherever the CPU has one and there is no definition', () => {
    const missing = [...cpuKernels.values()].filter(
      (rule) => rule.whenEager === undefined && rule.op.decompose === undefined && !cudaKernels.has(rule.op),
    );
    assert.deepEqual(missing, []);
  });

  const compiled = Object.values(groups).flatMap(casesToCompile).filter(hasDevice).map(onGpu);
  for (const batch of chunks(compiled, casesPerGraph)) {
    it(`compiled, from ${batch[0].op} to ${batch[batch.length - 1].op}`, () =>
      assert.deepEqual(compiledDisagreements(batch, 'cuda'), []));
  }

  // Each eager kernel is a module to compile, so there are fewer of these.
  const step = process.env.TRACEFUSE_TEST_ALL_OPS ? 7 : 97;
  const eager: Case[] = Object.values(groups)
    .flat()
    .filter((_, at) => at % step === 0)
    .filter(hasDevice)
    .map(onGpu);
  for (const batch of chunks(eager, 20)) {
    it(`eager, from ${batch[0].op} to ${batch[batch.length - 1].op}`, () => {
      const found = batch.flatMap((call) => disagreements(call, () => run(call, (position) => load(position, 'cuda'))));
      assert.deepEqual(found, []);
    });
  }
});
