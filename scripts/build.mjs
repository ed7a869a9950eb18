// Installs, and builds the addon and the TypeScript. A step whose inputs have not changed is skipped.
// With --prebuild it also puts the addon under prebuilds/, for the package.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { nodeDir, root, run } from './run.mjs';

function filesUnder(path) {
  if (!statSync(join(root, path)).isDirectory()) return [path];
  return readdirSync(join(root, path)).flatMap((name) => filesUnder(join(path, name)));
}

/** The stamp lies among the step's outputs, so that deleting them runs it again. */
function step(message, inputs, stamp, work) {
  const hash = createHash('sha256');
  for (const path of inputs.flatMap(filesUnder)) hash.update(path).update(readFileSync(join(root, path)));
  const digest = hash.digest('hex');
  if (existsSync(join(root, stamp)) && readFileSync(join(root, stamp), 'utf8') === digest) return;
  console.error(message);
  work();
  writeFileSync(join(root, stamp), digest);
}

const gypEnvironment = { JOBS: String(availableParallelism()), ...(nodeDir && { npm_config_nodedir: nodeDir }) };

step('Installing dependencies...', ['package-lock.json'], 'node_modules/.tracefuse-stamp', () =>
  run('npm', ['ci', '--include=dev', '--ignore-scripts'], { quiet: true }),
);

step('Building the native addon, which takes about a minute...', ['native', 'binding.gyp'], 'build/.stamp', () =>
  run('node-gyp', ['configure', 'build'], { env: gypEnvironment, quiet: true }),
);

step('Compiling TypeScript...', ['lib', 'tsconfig.json'], 'dist/.stamp', () => {
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  run('tsc', []);
});

if (process.argv.includes('--prebuild')) {
  run('prebuildify', ['--napi', '--strip', '--tag-libc', '--target', process.versions.node], {
    env: gypEnvironment,
    quiet: true,
  });
}
