// Packs the tarball to publish, with addons for Linux x64 and arm64. Either kind of machine builds both, given g++ and
// the other's cross compiler. It works in a copy, so that the checkout's own addon stays as it is.
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gypEnvironment, root, run } from './run.mjs';

const triplets = { x64: 'x86_64-linux-gnu', arm64: 'aarch64-linux-gnu' };

/** What Node 20 itself needs. docs/installing.md promises it. */
const floors = { GLIBC: '2.28', GLIBCXX: '3.4.25', CXXABI: '1.3.11' };

function checkFloors(triplet, addon) {
  const symbols = run(`${triplet}-objdump`, ['-T', addon], { quiet: true });
  const tooNew = [...symbols.matchAll(/\b(GLIBC|GLIBCXX|CXXABI)_([\d.]+)\)? +(\S+)/g)].filter(
    ([, library, version]) => version.localeCompare(floors[library], 'en', { numeric: true }) > 0,
  );
  if (tooNew.length === 0) return;
  const list = tooNew.map(([, library, version, name]) => `\n  ${name}@${library}_${version}`).join('');
  console.error(`The addon for ${triplet} needs newer libraries than promised:${list}`);
  console.error('Pin older versions in native/release/older-linux.h.');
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
    env: { ...gypEnvironment, ...tools, CXXFLAGS: '-include ../native/release/older-linux.h' },
    quiet: true,
  });
  checkFloors(triplet, join(copy, 'prebuilds', `linux-${arch}`, 'tracefuse.glibc.node'));
}

run('npm', ['pack', '--ignore-scripts', '--pack-destination', root], { cwd: copy, quiet: true });
console.log(`Publish it with: npm publish tracefuse-${version}.tgz`);
