/** The programs that are measured, and the files and settings that they run with. */
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { type Contender, contenders } from '../contenders.js';
import { type Model, models } from '../models.js';
import { benchFolder, peersFolder } from '../paths.js';
import { safetensorsFolder } from '../setup/model-files.js';
import type { PeerSettings } from './programs/peer.js';

function named<T extends Contender | Model>(list: readonly T[], name: string): T {
  const found = list.find((each) => each.name === name);
  if (found === undefined) throw new Error(`the benchmark has no '${name}'`);
  return found;
}

const model = named(models, 'minilm');

export const peerNames = ['onnxruntime', 'onnxruntime-fused'] as const;

export function modelFolder(): string {
  return safetensorsFolder(model);
}

/** The name, as a service would give it. The files are in the hub's cache once `modelFolder` has run. */
export function modelOnHub(): string {
  modelFolder();
  return model.hub?.safetensors ?? model.name;
}

export function environmentOf(contender: string, threads: number, cacheFolder?: string): NodeJS.ProcessEnv {
  const cache = cacheFolder ?? join(peersFolder, 'cache', contender);
  return { ...process.env, HF_HUB_OFFLINE: '1', ...named(contenders, contender).env(threads, cache) };
}

export function peerSettings(name: string, threads: number): PeerSettings {
  const contender = named(contenders, name);
  const settings = contender.settings(model) as Pick<PeerSettings, 'packagePath' | 'sessionOptions'>;
  return { ...settings, path: contender.modelPath(model), threads };
}

/**
 * A file of programs/ as plain JavaScript that imports the built package. A TypeScript loader would add to its memory
 * and start-up time. It goes inside the package, where `tracefuse` resolves.
 */
export function program(name: string): string {
  const outfile = join(benchFolder, '..', 'build', 'bench-service', `${name}.mjs`);
  const entryPoints = [join(benchFolder, 'service', 'programs', `${name}.ts`)];
  buildSync({
    entryPoints,
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    tsconfigRaw: {},
  });
  return outfile;
}
