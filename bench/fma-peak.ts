/** The machine's limit for float32 matmuls. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { benchFolder, peersFolder } from './paths.js';
import { run } from './setup/commands.js';

/** In GFLOP/s. The program is built on every run, because a native build is only right for the CPU that made it. */
export function measureFmaPeak(threads: number): number {
  const program = join(peersFolder, 'fma-peak');
  const flags = ['-std=c++17', '-O2', '-march=native', '-ffp-contract=fast', '-pthread'];
  mkdirSync(peersFolder, { recursive: true });
  run(process.env.CXX || 'c++', [...flags, join(benchFolder, 'fma-peak.cc'), '-o', program]);
  return Number(run(program, [String(threads)]));
}
