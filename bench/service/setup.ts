/** The programs that are measured, and the files and settings that they run with. */
import { join } from 'node:path';
import { contenders } from '../contenders.js';
import { models } from '../models.js';
import { named } from '../named.js';
import { peersFolder } from '../paths.js';
import { safetensorsFolder } from '../setup/model-files.js';
import { plainProgram } from '../setup/plain-program.js';
import type { PeerSettings } from './programs/peer.js';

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

export function program(name: string): string {
  return plainProgram(join('service', 'programs', name));
}
