import type { CompileStats } from 'tracefuse';
import type { Runner } from './serve.js';

const runs = ['compiledRuns', 'eagerRuns'] as const;

/** Throws unless every call ran on generated kernels, or with `prebuiltOnly` on the prebuilt ones. */
export function verifier(stats: () => CompileStats, prebuiltOnly = false): Runner['verify'] {
  const [wanted, other] = prebuiltOnly ? runs.toReversed() : runs;
  return async (calls) => {
    const before = stats();
    const result = await calls();
    const after = stats();
    if (after[wanted] - before[wanted] < after.calls - before.calls || after[other] !== before[other]) {
      const change = `from ${JSON.stringify(before)} to ${JSON.stringify(after)}`;
      throw new Error(`not every call was one of the ${wanted}: stats() went ${change}`);
    }
    return result;
  };
}
