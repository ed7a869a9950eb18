/** Steady-state timing. Contenders take turns, so that a slow spell of the machine falls on all of them. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { ContenderProcess } from './contender-process.js';
import type { Model } from './models.js';
import type { Turn } from './protocol.js';
import { summarise, type Timing } from './timing.js';

interface Pace {
  /** Long enough for the spinning threads of the last turn's contender to have gone to sleep. */
  readonly pauseMs: number;
  /** Before the rounds, so that JIT compilers and allocators have settled, as they have in a running server. */
  readonly warmUp: Turn;
  readonly turn: Turn;
}

function paceOf({ kind, callsPerSample }: Model): Pace {
  if (kind === 'decoder') {
    // One call is many steps, so it warms itself.
    const turn = { warmMs: 0, timedMs: 0, minSamples: 1, callsPerSample: 1 };
    return { pauseMs: 200, warmUp: { ...turn, warmMs: 800 }, turn };
  }
  if (callsPerSample === undefined) {
    return {
      pauseMs: 200,
      warmUp: { warmMs: 1500, timedMs: 0, minSamples: 1, callsPerSample: 1 },
      turn: { warmMs: 50, timedMs: 250, minSamples: 2, callsPerSample: 1 },
    };
  }
  return {
    pauseMs: 100,
    warmUp: { warmMs: 400, timedMs: 150, minSamples: 1, callsPerSample },
    turn: { warmMs: 20, timedMs: 80, minSamples: 1, callsPerSample },
  };
}

/** Warms every process up on a prepared case. Of those that one contender has, only the fastest is returned. */
export async function qualify(
  processes: readonly ContenderProcess[],
  model: Model,
  name: string,
): Promise<ContenderProcess[]> {
  const best = new Map<string, { child: ContenderProcess; medianMs: number }>();
  for (const child of processes) {
    const { medianMs } = summarise((await child.ask('time', { name, ...paceOf(model).warmUp })).ms);
    const toBeat = best.get(child.contender.name)?.medianMs ?? Infinity;
    if (medianMs < toBeat) best.set(child.contender.name, { child, medianMs });
  }
  return [...best.values()].map(({ child }) => child);
}

/** Times a case that is warm, and returns a timing for each process. The order rotates from round to round. */
export async function timeCase(
  processes: readonly ContenderProcess[],
  model: Model,
  name: string,
  rounds: number,
): Promise<Timing[]> {
  const { pauseMs, turn } = paceOf(model);
  const samples = processes.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (let place = 0; place < processes.length; place++) {
      const index = (round + place) % processes.length;
      await sleep(pauseMs);
      samples[index].push(...(await processes[index].ask('time', { name, ...turn })).ms);
    }
  }
  return samples.map(summarise);
}
