/** Installs llama.cpp from conda-forge, and converts a model for it. */
import { join } from 'node:path';
import type { Model } from '../../models.js';
import { peersFolder } from '../../paths.js';
import { buildOnce, run } from '../../setup/commands.js';
import { madeBy, safetensorsFolder } from '../../setup/model-files.js';
import { ensurePython } from '../../setup/peers.js';

export const llamaCppVersion = '9222';
const llamaCpp = `llama.cpp=${llamaCppVersion}=cpu*`;
const gguf = 'gguf==0.19.0';

export function ensureLlamaServer(): string {
  const folder = join(peersFolder, 'llama.cpp');
  const prefix = join(folder, 'prefix');
  buildOnce(folder, llamaCpp, () => run('micromamba', ['create', '-qy', '-p', prefix, '-c', 'conda-forge', llamaCpp]));
  return join(prefix, 'bin', 'llama-server');
}

export function ggufFile(model: Model): string {
  const packages = join(peersFolder, 'gguf-package');
  const install = ['-m', 'pip', 'install', '--quiet', '--no-deps', '--target', packages, gguf];
  buildOnce(packages, gguf, () => run(ensurePython(), install));
  const target = (folder: string): string => join(folder, 'model.gguf');
  const args = (folder: string): string[] => [packages, safetensorsFolder(model), target(folder)];
  return target(madeBy('decoding/setup/llama_gguf.py', ['gguf', model.name], args));
}
