/** What is measured of tracefuse alone, each in a fresh process that prints its result as JSON. */
import { dirname, join } from 'node:path';
import { nodeWorker, tracefuse } from './contenders.js';
import type { Options } from './options.js';
import { benchFolder, peersFolder } from './paths.js';
import type { RecordingResult, ScalingResult } from './results.js';
import { run } from './setup/commands.js';

function resultOf(worker: string, { threads, rounds }: Options): unknown {
  const [command, ...args] = nodeWorker(worker);
  const env = tracefuse.env(threads, join(peersFolder, 'cache', 'tracefuse'));
  return JSON.parse(run(command, [...args, String(rounds)], { cwd: dirname(benchFolder), env }));
}

export function measureRecording(options: Options): RecordingResult {
  return resultOf('recording.ts', options) as RecordingResult;
}

export function measureScaling(options: Options): ScalingResult[] {
  return resultOf('scaling.ts', options) as ScalingResult[];
}
