/** The machine, and its limit for float32 matmuls. */
import { cpus } from 'node:os';
import type { Machine } from './results.js';
import { run } from './setup/commands.js';
import { nativeProgram } from './setup/native-program.js';

export function describeMachine(threads: number): Machine {
  const peakGflops = Number(run(nativeProgram('fma-peak.cc'), [String(threads)]));
  return { cpu: cpus().at(0)?.model ?? 'unknown CPU', node: process.versions.node, threads, peakGflops };
}
