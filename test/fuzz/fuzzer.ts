import fc from 'fast-check';
import { withSentinels } from '../support/sentinels.js';
import { modes } from './modes.js';
import type { ModeName } from './modes.js';
import { printProgram } from './print.js';
import { anyProgram, programForKernels } from './program.js';
import type { Program } from './program.js';
import { withoutCompiler } from './without-compiler.js';

export interface FuzzJob {
  count: number;
  seed: number;
  /** On generated kernels, and not on the stand-in for the C++ compiler. */
  kernels: boolean;
  /** The most smaller programs to try after a failure. */
  shrinks: number;
  /** By default, each program runs in every mode. */
  modes?: ModeName[];
}

const summed = [
  'calls',
  'replays',
  'graphBreaks',
  'compiles',
  'compiledRuns',
  'eagerRuns',
  'exports',
  'symbolicExports',
  'declinedCalls',
] as const;

export interface FuzzResult {
  totals: Partial<Record<'programs' | 'onKernels' | (typeof summed)[number], number>>;
  /** The smallest failing program that was found, and its error. */
  failure?: string;
}

export async function fuzz(job: FuzzJob): Promise<FuzzResult> {
  const { count, seed, kernels, shrinks, modes: names = Object.keys(modes) as ModeName[] } = job;
  const totals = {
    programs: 0,
    onKernels: 0,
    calls: 0,
    replays: 0,
    graphBreaks: 0,
    compiles: 0,
    compiledRuns: 0,
    eagerRuns: 0,
    exports: 0,
    symbolicExports: 0,
    declinedCalls: 0,
  };
  let failure: string | undefined;
  let tries = 0;

  async function check(program: Program) {
    if (failure !== undefined && tries++ >= shrinks) return;
    const all: Partial<Record<string, number>>[] = [];
    for (const name of names) {
      const restricted = modes[name].restrict(program);
      const stats = await withSentinels(() => modes[name].compare(restricted, kernels)).catch((error: unknown) => {
        failure = `${name}: ${printProgram(restricted)}\n${error instanceof Error ? error.stack : String(error)}`;
        throw error;
      });
      all.push(stats);
    }
    if (failure !== undefined) return;
    // One that made no graph says nothing about generated kernels, so another is drawn in its place.
    fc.pre(!kernels || (all[0].compiledRuns ?? 0) > 0);
    totals.programs++;
    totals.onKernels += Number(kernels);
    for (const stats of all) for (const name of summed) totals[name] += stats[name] ?? 0;
  }

  const property = fc.asyncProperty(kernels ? programForKernels : anyProgram, check);
  const run = () => fc.check(property, { numRuns: count, seed, endOnFailure: shrinks === 0 });
  const { failed } = await (kernels ? run() : withoutCompiler(run));
  return { totals, failure: failed ? (failure ?? 'too many programs made no graph') : undefined };
}
