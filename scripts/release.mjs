// Packs the tarball to publish, with addons for Linux x64 and arm64. Either kind of machine builds both, given g++ and
// the other's cross compiler. It works in a copy, so that the checkout's own addon stays as it is.
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gypEnvironment, root, run } from './run.mjs';
import { symbolsTooNew } from './symbol-versions.mjs';
import { copyTokenizers } from './tokenizers.mjs';

const triplets = { x64: 'x86_64-linux-gnu', arm64: 'aarch64-linux-gnu' };

function checkFloors(triplet, addon) {
  const tooNew = symbolsTooNew(run(`${triplet}-objdump`, ['-T', addon], { quiet: true }));
  if (tooNew.length === 0) return;
  console.error(`The addon for ${triplet} needs newer libraries than promised:\n  ${tooNew.join('\n  ')}`);
  console.error('Pin older versions in native/release.');
  process.exit(1);
}

for (const triplet of Object.values(triplets)) run(`${triplet}-g++`, ['--version'], { quiet: true });

const copy = mkdtempSync(join(tmpdir(), 'tracefuse-release-'));
process.on('exit', () => rmSync(copy, { recursive: true, force: true }));
const { files, version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const sources = files.filter((path) => path !== 'prebuilds' && !path.startsWith('!'));
for (const path of [...sources, 'package.json', 'README.md', 'binding.gyp', 'scripts']) {
  cpSync(join(root, path), join(copy, path), { recursive: true });
}
symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));

for (const [arch, triplet] of Object.entries(triplets)) {
  console.error(`Building the addon for linux-${arch}...`);
  const tools = {
    CC: `${triplet}-gcc`,
    CXX: `${triplet}-g++`,
    AR: `${triplet}-ar`,
    PREBUILD_STRIP_BIN: `${triplet}-strip`,
  };
  run('prebuildify', ['--napi', '--strip', '--tag-libc', '--arch', arch, '--target', process.versions.node], {
    cwd: copy,
    env: { ...gypEnvironment, ...tools },
    quiet: true,
  });
  checkFloors(triplet, join(copy, 'prebuilds', `linux-${arch}`, 'tracefuse.glibc.node'));
  copyTokenizers(copy, { platform: 'linux', arch, libc: 'gnu' });
}

run('npm', ['pack', '--ignore-scripts', '--pack-destination', root], { cwd: copy, quiet: true });
console.log(`Publish it with: npm publish tracefuse-${version}.tgz`);
