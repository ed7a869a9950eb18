// Why graphs run on the prebuilt kernels, and how often each reason has applied.
import { codeOf, messageOf } from '../support/describe.js';
import { formatSite } from '../support/site.js';
import type { Site } from '../support/site.js';

export type FallbackReason = 'compiling' | 'noCompiler' | 'failed' | 'recompileLimit' | 'graphLimit';

export type FallbackCounts = Record<FallbackReason, number>;

/** A reason that waiting does not cure. */
export interface Fallback {
  readonly reason: Exclude<FallbackReason, 'compiling'>;
  readonly message: string;
  readonly cause?: unknown;
}

export const maxGraphs = 256;

export const fallbacks = {
  noCompiler: (cause: Error): Fallback => ({
    reason: 'noCompiler',
    message: `tracefuse found ${cause.message}`,
    cause,
  }),
  failed: (site: Site, stage: string, cause: unknown): Fallback => ({
    reason: 'failed',
    message: `tracefuse could not compile the graph at ${formatSite(site)} (${stage}): ${messageOf(cause)}`,
    cause,
  }),
  recompileLimit: (site: Site, limit: number): Fallback => ({
    reason: 'recompileLimit',
    message: `the graph at ${formatSite(site)} has reached its recompileLimit of ${limit}. TRACEFUSE_LOGS=recompiles shows why`,
  }),
  graphLimit: (site: Site): Fallback => ({
    reason: 'graphLimit',
    message: `the function at ${formatSite(site)} has traced too many different graphs (the limit is ${maxGraphs})`,
  }),
} as const;

/** What `fullgraph` throws in place of falling back. */
export function errorFor({ message, cause }: Fallback): Error {
  return new Error(message, { cause });
}

/** The process is out of memory or of stack. That is no fault of the graph's, and the next call may succeed. */
export function isExhaustion(error: unknown): boolean {
  if (codeOf(error) === 'ERR_MEMORY_ALLOCATION_FAILED') return true;
  return (
    error instanceof RangeError &&
    /^(?:Array buffer allocation failed|Maximum call stack|out of memory)/.test(error.message)
  );
}

const counts: FallbackCounts = { compiling: 0, noCompiler: 0, failed: 0, recompileLimit: 0, graphLimit: 0 };

export function countFallback(reason: FallbackReason): void {
  counts[reason]++;
}

/** A snapshot of how many graphs have run on the prebuilt kernels, over all compiled functions of this thread. */
export function fallbackCounts(): FallbackCounts {
  return { ...counts };
}
