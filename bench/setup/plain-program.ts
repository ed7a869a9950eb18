import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { benchFolder } from '../paths.js';

/**
 * A file of the benchmarks, named without its ending, as plain JavaScript that imports the built package. A TypeScript
 * loader would add to its memory and start-up time. It goes inside the package, where `tracefuse` resolves.
 */
export function plainProgram(name: string): string {
  const outfile = join(benchFolder, '..', 'build', 'bench', `${name}.mjs`);
  buildSync({
    entryPoints: [join(benchFolder, `${name}.ts`)],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    tsconfigRaw: {},
  });
  return outfile;
}
