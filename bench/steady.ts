/** Steady-state speed: every contender in a long-lived process, with its kernels compiled. */
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Distance, largestDifference } from './compare.js';
import { ContenderProcess } from './contender-process.js';
import type { Case, Model } from './models.js';
import type { Options } from './options.js';
import { peersFolder } from './paths.js';
import type { Output } from './protocol.js';
import type { CaseEntry, CaseResult } from './results.js';
import { qualify, timeCase } from './rounds.js';

/**
 * Inductor does not cache a frozen graph, only its kernels, so even a rerun has much to do and does it side by side.
 * What a cache has not seen is prepared alone: autotuning times its candidates, and chooses badly on a busy machine.
 */
async function prepareAll(processes: readonly ContenderProcess[], model: Model): Promise<void> {
  console.error(`Preparing ${model.name}`);
  const stamps = ({ cacheFolder, threads }: ContenderProcess): string[] =>
    model.cases.map(({ name }) => join(cacheFolder, `prepared-${model.name}-${name}-${threads}`));
  const seen = processes.filter((child) => stamps(child).every((stamp) => existsSync(stamp)));

  await Promise.all(processes.map((child) => child.load(model)));
  await Promise.all(seen.map((child) => child.prepare(model, model.cases)));
  for (const child of processes.filter((each) => !seen.includes(each))) {
    console.error(`Preparing ${model.name} with ${child.contender.name} for the first time`);
    await child.prepare(model, model.cases);
    for (const stamp of stamps(child)) writeFileSync(stamp, '');
  }
}

async function measureCase(
  candidates: readonly ContenderProcess[],
  model: Model,
  { name }: Case,
  rounds: number,
  distance: Distance,
): Promise<CaseEntry[]> {
  const processes = await qualify(candidates, model, name);
  const timings = await timeCase(processes, model, name, rounds);
  const outputs: Output[] = [];
  for (const child of processes) outputs.push(await child.ask('output', { name }));
  return processes.map((child, index) => {
    const differences = outputs.toSpliced(index, 1).map((other) => distance(outputs[index], other));
    return {
      ...child.entrant,
      difference: differences.length > 0 ? Math.max(...differences) : undefined,
      ...timings[index],
    };
  });
}

/** Yields each of the model's cases as soon as it is measured. */
export async function* measureSteady(
  model: Model,
  { contenders, threads, rounds }: Pick<Options, 'contenders' | 'threads' | 'rounds'>,
  distance: Distance = largestDifference,
): AsyncGenerator<CaseResult> {
  const processes: ContenderProcess[] = [];
  try {
    for (const contender of contenders.filter(({ onlyFor }) => onlyFor?.includes(model.name) ?? true)) {
      if (model.without?.includes(contender.name)) continue;
      for (const count of new Set([threads, model.tiny && contender.role === 'peer' ? 1 : threads])) {
        processes.push(new ContenderProcess(contender, count, join(peersFolder, 'cache', contender.name)));
      }
    }
    if (processes.length === 0) return;
    await prepareAll(processes, model);
    for (const testCase of model.cases) {
      const entries = await measureCase(processes, model, testCase, rounds, distance);
      yield { model: model.name, case: testCase.name, flops: testCase.flops, entries };
    }
  } finally {
    await Promise.all(processes.map((child) => child.stop()));
  }
}
