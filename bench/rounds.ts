/** Steady-state timing. Contenders take turns, so that a slow spell of the machine falls on all of them. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { ContenderProcess } from './contender-process.js';

/** Long enough for the spinning threads of the last turn's contender to have gone to sleep. */
const pauseMs = 200;
const turn = { warmMs: 50, timedMs: 250, minCalls: 3 } as const;

/** Before the rounds, so that JIT compilers and allocators have settled, as they have in a running server. */
const warmUp = { warmMs: 1500, timedMs: 0, minCalls: 1 } as const;

export interface Timing {
  readonly medianMs: number;
  /** The interquartile range over the median. */
  readonly spread: number;
  readonly samplesMs: readonly number[];
}

function quantile(sorted: readonly number[], fraction: number): number {
  const position = (sorted.length - 1) * fraction;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

function summarise(samplesMs: readonly number[]): Timing {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const medianMs = quantile(sorted, 0.5);
  return { medianMs, spread: (quantile(sorted, 0.75) - quantile(sorted, 0.25)) / medianMs, samplesMs };
}

/** Times one prepared case, and returns a timing for each process. The order rotates from round to round. */
export async function timeCase(
  processes: readonly ContenderProcess[],
  name: string,
  rounds: number,
): Promise<Timing[]> {
  const samples = processes.map((): number[] => []);
  for (const child of processes) await child.ask('time', { name, ...warmUp });
  for (let round = 0; round < rounds; round++) {
    for (let place = 0; place < processes.length; place++) {
      const index = (round + place) % processes.length;
      await sleep(pauseMs);
      samples[index].push(...(await processes[index].ask('time', { name, ...turn })).ms);
    }
  }
  return samples.map(summarise);
}
