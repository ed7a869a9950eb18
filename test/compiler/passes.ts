import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

/** How many rewrites each pass makes in a function's one graph. */
export async function rewritesIn(fn: (...args: Tensor[]) => unknown, ...args: Tensor[]) {
  const { graphs } = await tf.explain(fn, ...args);
  return graphs[0].passes;
}

export async function kernelCountOf(fn: (...args: Tensor[]) => unknown, ...args: Tensor[]) {
  const { graphs } = await tf.explain(fn, ...args);
  return graphs[0].kernels.length;
}

export async function withSkippedPasses<T>(names: string, work: () => T) {
  process.env.TRACEFUSE_SKIP_PASSES = names;
  try {
    return await work();
  } finally {
    delete process.env.TRACEFUSE_SKIP_PASSES;
  }
}
