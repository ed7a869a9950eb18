// A kernel may refuse a launch or make nonsense of it, but must stay inside its operands.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { enums } from '../../lib/program/abi.js';
import { native } from '../../lib/runtime/addon.js';
import type { Engine } from '../../lib/runtime/addon.js';
import { dtypes } from '../../lib/support/dtype.js';
import type { FaultKind } from '../../lib/support/fault.js';
import { faultOf, newEngine } from './engine.js';
import { bytesSpanned, dense, smallSizes, soundFilling, tableOf, wellFormedLaunch } from './launches.js';
import type { Launch, Operand, Pick } from './launches.js';
import { spatialLaunch } from './spatial-launches.js';

const oddNumbers = [-(2 ** 53), -(2 ** 31), -1, 0, 1, 2, 3, 7, 50, 2 ** 31, 2 ** 32 + 1, 2 ** 53];
const guardByte = 0xa5;

const intricateKernels = new Set([
  ...'matmul byteProduct blockProduct attention norm convolution pool resize'.split(' '),
  ...'gather scatter embeddingBags sortedPositions fourier groupedLinear'.split(' '),
]);

function launchFor(engine: Engine, kernel: string, pick: Pick): Launch {
  return spatialLaunch(engine, kernel, pick) ?? wellFormedLaunch(engine, kernel, pick);
}

function damage({ operands, sizes, scalars }: Launch, pick: Pick): void {
  const placeIn = (list: readonly unknown[]): number => pick([0, ...list.keys()]);
  const operand = operands[placeIn(operands)] ?? dense('float32');
  const dim = placeIn(operand.shape);
  const reshape = (target: Operand, shape: number[]): unknown => Object.assign(target, dense(target.dtype, ...shape));
  const size = pick(smallSizes);
  const dtype = pick(dtypes);
  pick<() => unknown>([
    () => (operand.dtype = dtype),
    () => operands.forEach((each) => (each.dtype = dtype)),
    () => reshape(operand, operand.shape.toSpliced(dim, 1, size)),
    () => reshape(operand, operand.shape.toSpliced(dim, 1)),
    () => reshape(operand, operand.shape.toSpliced(dim, 0, size % 3)),
    () => operands.forEach((each) => reshape(each, each.shape.toSpliced(dim, 1, size % 6))),
    () => operands.forEach((each) => reshape(each, each.shape.slice(1))),
    () => operands.forEach((each) => reshape(each, [size % 3, ...each.shape])),
    () => (operand.strides = operand.strides.map((stride, at) => (at === dim ? size : stride))),
    () => (operand.strides = operand.strides.map(() => 0)),
    () => (operand.strides = operand.strides.toReversed()),
    () => operands.splice(placeIn(operands), pick([1, 9])),
    () => operands.splice(placeIn(operands), 0, structuredClone(operand)),
    () => (sizes[placeIn(sizes)] = pick(oddNumbers)),
    () => (scalars[0] = pick([NaN, Infinity, -1e300])),
    () => pick([sizes, scalars]).pop(),
    () => pick([sizes, scalars]).push(size),
  ])();
}

/** Checks that the bytes round each buffer are left alone. A sanitizer sees more with no such padding: also reads. */
function runGuarded(engine: Engine, table: Float64Array, lengths: number[], filling: number): FaultKind {
  const padding = native().addon.sanitizers?.includes('address') ? 0 : 256;
  const padded = lengths.map((length) => Buffer.alloc(length + 2 * padding, guardByte));
  const buffers = padded.map((bytes, at) => bytes.subarray(padding, padding + lengths[at]).fill(filling));
  const fault = faultOf(engine, table, buffers);
  for (const buffer of buffers) buffer.fill(guardByte);
  for (const bytes of padded) assert.ok(bytes.equals(Buffer.alloc(bytes.length, guardByte)), 'wrote past an operand');
  return fault;
}

function forDrawnChoices(runs: number, check: (pick: Pick) => void): void {
  const draws = fc.noBias(fc.array(fc.nat(2 ** 16), { minLength: 48, maxLength: 48 }));
  const property = fc.property(draws, (drawn) => {
    let next = 0;
    check((choices) => choices[drawn[next++ % drawn.length] % choices.length]);
  });
  fc.assert(property, { seed: 1, numRuns: runs });
}

for (const instructionSet of native().addon.instructionSets) {
  describe(`every prebuilt kernel for ${instructionSet}`, () => {
    let engine: Engine;
    before(() => (engine = newEngine(instructionSet)));

    const run = (kernel: string, launch: Launch, filling: number): FaultKind =>
      runGuarded(engine, tableOf(engine, kernel, launch), launch.operands.map(bytesSpanned), filling);

    it('runs a well-formed launch', () => {
      forDrawnChoices(40, (pick) => {
        for (const kernel of engine.kernelNames) {
          assert.equal(run(kernel, launchFor(engine, kernel, pick), soundFilling(kernel)), 'none', kernel);
        }
      });
    });

    it('refuses a launch with no operands', () => {
      for (const kernel of engine.kernelNames) {
        const launch = launchFor(engine, kernel, (choices) => choices[0]);
        assert.equal(run(kernel, { ...launch, operands: [] }, 0), 'badLaunch', kernel);
      }
    });

    it('refuses a launch with one operand, size or scalar too many or too few', () => {
      for (const kernel of engine.kernelNames) {
        const launch = launchFor(engine, kernel, (choices) => choices[0]);
        for (const [list, extra] of Object.entries({ operands: dense('float32'), sizes: 0, scalars: 0 })) {
          const items = launch[list as keyof Launch];
          for (const changed of [[...items, extra], ...(items.length > 0 ? [items.slice(0, -1)] : [])])
            assert.equal(run(kernel, { ...launch, [list]: changed }, 0), 'badLaunch', `${kernel}: ${list}`);
        }
      }
    });

    it('refuses a flag or a choice that is out of range', () => {
      for (const [kernel, pastLast] of Object.entries({ random: 2, pool: enums.Pooling.length })) {
        const launch = launchFor(engine, kernel, (choices) => choices[0]);
        for (const value of [-1, pastLast, 2 ** 32])
          assert.equal(run(kernel, { ...launch, sizes: launch.sizes.with(0, value) }, 0), 'badLaunch', kernel);
      }
    });

    it('stays inside the operands of a damaged launch', () => {
      for (const kernel of engine.kernelNames) {
        forDrawnChoices(intricateKernels.has(kernel) ? 1000 : 100, (pick) => {
          const launch = launchFor(engine, kernel, pick);
          for (let left = pick([1, 1, 2, 3]); left > 0; left--) damage(launch, pick);
          run(kernel, launch, pick([0, 1, 0x7f, 0xff]));
        });
      }
    });

    it('stays inside its buffers when a word of the table is overwritten', () => {
      for (const kernel of engine.kernelNames) {
        forDrawnChoices(40, (pick) => {
          const launch = launchFor(engine, kernel, pick);
          const table = tableOf(engine, kernel, launch);
          table[pick([...table.keys()])] = pick([-1, ...smallSizes, 8, 9, 33, 0.5, NaN]);
          try {
            runGuarded(engine, table, launch.operands.map(bytesSpanned), pick([0, 0xff]));
          } catch (error) {
            assert.match(String(error), /malformed plan/);
          }
        });
      }
    });
  });
}
