import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { benchFolder, peersFolder } from '../paths.js';
import { run } from './commands.js';

/** Builds a C++ file of the benchmarks. It does so on every run, because a native build is only right for this CPU. */
export function nativeProgram(source: string): string {
  const program = join(peersFolder, basename(source, '.cc'));
  const flags = ['-std=c++17', '-O2', '-march=native', '-ffp-contract=fast', '-pthread'];
  mkdirSync(peersFolder, { recursive: true });
  run(process.env.CXX || 'c++', [...flags, join(benchFolder, source), '-o', program]);
  return program;
}
