// Runs the tests of ops, kernels and the compiler on NEON, prebuilt and generated. Arguments go to mocha, and
// test files among them take the place of that list.
//
// Node under an emulator would take too long. So on x64 the tests run as they are, on an addon that forwards each launch
// to an arm64 program under qemu (test/neon), and the cross compiler builds the generated kernels.
import { execFile, spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism, tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { nodeDir, root, run } from './run.mjs';

const tests = [
  'test/tensor/ops.test.ts',
  'test/tensor/data-errors.test.ts',
  'test/tensor/kernels/*.test.ts',
  'test/spatial/*.test.ts',
  'test/compiler/*.test.ts',
];
const [hostCompiler, crossCompiler, emulator] = ['g++', 'aarch64-linux-gnu-g++', 'qemu-aarch64'];

function runTests(env, args = process.argv.slice(2)) {
  const files = args.some((arg) => arg.endsWith('.ts')) ? [] : tests;
  const options = ['--no-config', '--import=tsx', '--require=test/setup.ts', '--timeout=900000', '--reporter=dot'];
  run('mocha', [...options, '--fail-zero', '--parallel', `--jobs=${availableParallelism()}`, ...files, ...args], {
    env: { TRACEFUSE_ISA: 'neon', ...env },
  });
}

function whatIsMissing() {
  if (process.platform !== 'linux') return 'Linux or an arm64 machine';
  if (nodeDir === undefined) return "Node's headers, in include/node beside its bin folder";
  const absent = [hostCompiler, crossCompiler, emulator].filter((name) => spawnSync(name, ['--version']).status !== 0);
  return absent.length > 0 ? `${absent.join(' and ')} (Debian: g++, g++-aarch64-linux-gnu, qemu-user)` : undefined;
}

async function runAll(commands) {
  const waiting = [...commands];
  const work = async () => {
    for (let next = waiting.shift(); next !== undefined; next = waiting.shift()) {
      await promisify(execFile)(next[0], next.slice(1), { cwd: root });
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
}

async function build(folder) {
  const { runtimeSources, runtimeFlags, kernelFlags, isaFlags } = JSON.parse(
    readFileSync(join(root, 'native', 'build.json'), 'utf8'),
  );
  const kernelSources = readdirSync(join(root, 'native', 'prebuilt'))
    .filter((name) => name.endsWith('.cc'))
    .map((name) => `native/prebuilt/${name}`);
  const objects = (compiler, sources, flags) =>
    sources.map((source) => {
      const path = join(folder, `${compiler}-${basename(dirname(source))}-${basename(source)}.o`);
      return { path, command: [compiler, ...flags, '-fPIC', '-c', source, '-o', path] };
    });
  const named = (...names) => runtimeSources.filter((source) => names.includes(basename(source)));

  const serverObjects = [
    ...objects(crossCompiler, kernelSources, [...kernelFlags, ...isaFlags.neon]),
    ...objects(
      crossCompiler,
      [...named('library.cc', 'memory.cc', 'pool.cc'), 'test/neon/kernel-server.cc'],
      runtimeFlags,
    ),
  ];
  const includes = [
    join(nodeDir, 'include', 'node'),
    resolve(createRequire(import.meta.url)('node-addon-api').include_dir),
  ];
  // Unoptimised, because it compiles sooner and only passes launches on.
  const addonObjects = objects(
    hostCompiler,
    [...runtimeSources.filter((source) => basename(source) !== 'library.cc'), 'test/neon/remote-library.cc'],
    [...runtimeFlags, '-O0', ...includes.map((include) => `-I${include}`)],
  );
  await runAll([...serverObjects, ...addonObjects].map(({ command }) => command));

  const [server, addon] = [join(folder, 'kernel-server'), join(folder, 'tracefuse.node')];
  await runAll([
    [crossCompiler, ...serverObjects.map(({ path }) => path), '-pthread', '-ldl', '-o', server],
    [hostCompiler, ...addonObjects.map(({ path }) => path), '-shared', '-pthread', '-Wl,-z,nodelete', '-o', addon],
  ]);
  return { server, addon };
}

async function runEmulated() {
  const missing = whatIsMissing();
  if (missing !== undefined) return console.log(`Skipped: the NEON tests need ${missing}.`);

  const folder = mkdtempSync(join(tmpdir(), 'tracefuse-neon-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  console.error('Building the NEON kernels...');
  const { server, addon } = await build(folder);
  const libc = resolve(run(crossCompiler, ['-print-file-name=libc.so.6'], { quiet: true }).trim());
  const env = {
    TRACEFUSE_ADDON: addon,
    TRACEFUSE_TEST_KERNEL_SERVER: server,
    CXX: crossCompiler,
    QEMU_LD_PREFIX: dirname(dirname(libc)),
  };
  // ARMv8.0, so that an instruction which older CPUs lack fails here.
  runTests({ ...env, QEMU_CPU: 'cortex-a72' });
  // The integer cores have other paths for a CPU with dot products, and for one with i8mm too.
  const integerTests = ['integer-matmul', 'block-product'].map((name) => `test/tensor/kernels/${name}.test.ts`);
  for (const cpu of ['neoverse-n1', 'max']) runTests({ ...env, QEMU_CPU: cpu }, integerTests);
}

if (process.arch === 'arm64') runTests({});
else await runEmulated();
