// Installs, and builds the addon and the TypeScript. A step whose inputs have not changed is skipped.
// With --prebuild it also puts the addon under prebuilds/, for the package.
// With --for-dependent it works only when another project installs this one, as from a git URL.
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { gypEnvironment, root, run } from './run.mjs';
import { copyTokenizers } from './tokenizers.mjs';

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

// npm also runs `prepare` for `npm ci`, `npm install` and `npm pack` in a checkout. INIT_CWD is where npm was started.
const startedHere = `${realpathSync(process.env.INIT_CWD ?? root)}${sep}`.startsWith(root);
const isOwnInstall = startedHere || resolve(process.env.npm_config_local_prefix ?? sep) === resolve(root);
if (process.argv.includes('--for-dependent') && isOwnInstall) process.exit(0);

// A package manager that packs a clone has installed already, and passes on settings that are meant for another project.
if (!process.argv.includes('--prebuild') || !existsSync(join(root, 'node_modules', 'typescript'))) {
  step('Installing dependencies...', ['package-lock.json'], 'node_modules/.tracefuse-stamp', () =>
    run('npm', ['ci', '--include=dev', '--ignore-scripts'], { quiet: true }),
  );
}

const nativeInputs = ['native', 'binding.gyp', 'package.json'];
step('Building the native addon, which takes about a minute...', nativeInputs, 'build/.stamp', () =>
  run('node-gyp', ['configure', 'build'], { env: gypEnvironment, quiet: true }),
);

// This stamp is shipped: it names the build in the keys of cached programs.
step(
  'Compiling TypeScript...',
  ['lib', 'tsconfig.json', 'scripts/bundle.mjs', 'package-lock.json'],
  'dist/source-hash',
  () => {
    rmSync(join(root, 'dist'), { recursive: true, force: true });
    run('tsc', ['--emitDeclarationOnly']);
    run(process.execPath, ['scripts/bundle.mjs']);
  },
);

// For `tracefuse build`. In the package's root it would make npm and pnpm run node-gyp on install.
copyFileSync(join(root, 'binding.gyp'), join(root, 'dist', 'binding.gyp'));

if (process.argv.includes('--prebuild')) {
  // Named as prebuildify and node-gyp-build name them. Those of an earlier build would not fit this source.
  const libc = process.report.getReport().header.glibcVersionRuntime ? '.glibc' : '.musl';
  const folder = join(root, 'prebuilds', `${process.platform}-${process.arch}`);
  const prebuild = join(folder, `tracefuse${process.platform === 'linux' ? libc : ''}.node`);
  rmSync(join(root, 'prebuilds'), { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  run('strip', ['-x', '-o', prebuild, 'build/Release/tracefuse.node']);
  copyTokenizers(root, { platform: process.platform, arch: process.arch, libc: libc === '.glibc' ? 'gnu' : 'musl' });
}
