/** The machine's limit for float32 matmuls. */
import { run } from './setup/commands.js';
import { nativeProgram } from './setup/native-program.js';

/** In GFLOP/s. */
export function measureFmaPeak(threads: number): number {
  return Number(run(nativeProgram('fma-peak.cc'), [String(threads)]));
}
