// A long run of the differential fuzzer, in batches over several processes.
import { fork } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import type { FuzzJob, FuzzResult } from '../test/fuzz/fuzzer.js';

const usage = `Usage: npm run fuzz -- [options]
  --count N       programs in all (20000)
  --kernels N     how many of them run on generated kernels (one in 40)
  --seed N        the first batch's seed; each batch takes the next, which also picks its mode (1)
  --processes N   how many batches run at once (one for each CPU)
  --shrinks N     the most smaller programs to try after a failure (1000)`;

/** Each batch is a new process, so that a seed and a count repeat it exactly. */
const batchSizes = { kernels: 50, others: 1000 };

type Option = 'count' | 'kernels' | 'seed' | 'processes' | 'shrinks';

function readOptions(): Record<Option, number> {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({ options: { count: text, kernels: text, seed: text, processes: text, shrinks: text } });
  const whole = (name: Option, byDefault: number, least = 0): number => {
    const value = Number(values[name] ?? byDefault);
    if (!Number.isSafeInteger(value) || value < least)
      throw new Error(`--${name} must be a whole number from ${least}`);
    return value;
  };
  const count = whole('count', 20_000, 1);
  return {
    count,
    kernels: Math.min(whole('kernels', Math.ceil(count / 40)), count),
    seed: whole('seed', 1),
    processes: whole('processes', availableParallelism(), 1),
    shrinks: whole('shrinks', 1000),
  };
}

function batchesOf(total: number, size: number): number[] {
  return Array.from({ length: Math.ceil(total / size) }, (_, at) => Math.min(size, total - at * size));
}

function runInChild(job: FuzzJob, cache: string): Promise<FuzzResult> {
  const worker = fileURLToPath(new URL('../test/fuzz/worker.ts', import.meta.url));
  // Each addition to the cache lists it, and programs seldom repeat, so it is kept small.
  const defaults = { TRACEFUSE_THREADS: job.kernels ? '2' : '1', TRACEFUSE_CACHE_SIZE: '2MB' };
  const env = { ...defaults, ...process.env, TRACEFUSE_CACHE: cache };
  return new Promise((resolve) => {
    fork(worker, [JSON.stringify(job)], { env })
      .on('message', (result) => resolve(result as FuzzResult))
      .on('close', (status, signal) => resolve({ totals: {}, failure: `the process ended with ${signal ?? status}` }));
  });
}

async function main({ count, kernels, seed, processes, shrinks }: Record<Option, number>): Promise<void> {
  const jobs = [
    ...batchesOf(kernels, batchSizes.kernels).map((size) => ({ count: size, kernels: true })),
    ...batchesOf(count - kernels, batchSizes.others).map((size) => ({ count: size, kernels: false })),
  ].map((job, at) => ({ ...job, seed: seed + at, shrinks }));
  const cache = mkdtempSync(join(tmpdir(), 'tracefuse-fuzz-'));
  const totals: Record<string, number> = {};
  const start = performance.now();
  let failures = 0;

  const work = async (): Promise<void> => {
    for (let job = jobs.shift(); job !== undefined; job = jobs.shift()) {
      const result = await runInChild(job, cache);
      for (const [name, value] of Object.entries(result.totals)) totals[name] = (totals[name] ?? 0) + value;
      console.log(
        `${totals.programs ?? 0} of ${count} programs after ${Math.round((performance.now() - start) / 1000)} s`,
      );
      if (result.failure === undefined) continue;
      failures++;
      const flags = `--seed ${job.seed} --count ${job.count} --kernels ${job.kernels ? job.count : 0}`;
      console.log(`\n${result.failure}\n\nTo repeat it: npm run fuzz -- ${flags}\n`);
    }
  };
  try {
    await Promise.all(Array.from({ length: processes }, work));
  } finally {
    rmSync(cache, { recursive: true, force: true });
  }
  console.table({ ...totals, failures });
  process.exitCode = failures > 0 ? 1 : 0;
}

let options: Record<Option, number>;
try {
  options = readOptions();
} catch (error) {
  console.error(`${error instanceof Error ? error.message : String(error)}\n${usage}`);
  process.exit(2);
}
await main(options);
