import type { Program } from '../program/program.js';
import { compileInBackground, compileNow, loadCached } from '../runtime/kernel-loader.js';
import type { LoadedKernels } from '../runtime/kernel-loader.js';
import { log } from '../support/log.js';
import { cpuLinking } from './bind.js';
import { makeExecutable } from './executable.js';
import type { Executable, Loader } from './executable.js';
import { packedForm } from './packed.js';

/** A CPU's program has at most one module. */
export function cpuLoader(program: Program): Loader {
  const [code = { source: '', names: [] }] = program.modules;
  log('code', () => `\n${code.source}`);
  const executable = ({ first, fromCache }: LoadedKernels): Executable =>
    makeExecutable(program, cpuLinking(first), { pack: packedForm }, fromCache);
  return {
    loadCached() {
      const loaded = loadCached(code);
      return loaded && executable(loaded);
    },
    compileNow: () => executable(compileNow(code)),
    compileInBackground: async () => executable(await compileInBackground(code)),
  };
}
