// Needs a package registry. TEST_NODES lists more Node programs to try, with colons between them, and TEST_TARBALL
// names a release to try in place of a new pack.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, lstatSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { scratchFolder } from '../io/scratch.js';
import { checkout, outputOf, Project, runIn, works } from './project.js';

const maxInstalledBytes = 30e6;
const installed = 'node_modules/tracefuse';
const command = ['npx', '--no', '--', 'tracefuse'];

/** Any build or download by node-gyp then fails. */
const noTools = { CXX: '/nonexistent', npm_config_python: '/nonexistent', MAKE: '/nonexistent' };

function pack() {
  if (process.env.TEST_TARBALL) return resolve(process.env.TEST_TARBALL);
  const folder = scratchFolder();
  outputOf(runIn(checkout, ['npm', 'pack', '--pack-destination', folder]));
  return join(folder, readdirSync(folder)[0]);
}

describe('the tarball', () => {
  let tarball: string;
  let project: Project;

  before(() => {
    tarball = pack();
    project = new Project('my app');
    project.run(['npm', 'install', '--ignore-scripts', tarball]);
  });

  it('holds the addon, the headers and the source, and no tests or build files', () => {
    const files = project.run(['tar', '-tzf', tarball]).replaceAll('package/', '').trim().split('\n');
    const top = new Set(files.map((file) => file.split('/')[0]));
    assert.deepEqual([...top].filter((name) => !/^[A-Z]/.test(name)).sort(), [
      'dist',
      'docs',
      'native',
      'package.json',
      'prebuilds',
    ]);
    assert.ok(files.includes('native/kernels/generated.h'));
    assert.ok(files.some((file) => file.startsWith(`prebuilds/${process.platform}-${process.arch}/`)));
    assert.ok(files.includes('prebuilds/tokenizers/LICENSE'));
    assert.ok(files.includes('dist/THIRD-PARTY-LICENSES'));
  });

  it('takes at most 30 MB with its dependencies, none of which has an install script', () => {
    const paths = readdirSync(project.path('node_modules'), { recursive: true, encoding: 'utf8' });
    const bytes = paths.reduce((sum, path) => sum + lstatSync(project.path(`node_modules/${path}`)).blocks * 512, 0);
    assert.ok(bytes > 1e6 && bytes <= maxInstalledBytes, `${bytes} bytes`);
    assert.doesNotMatch(readFileSync(project.path('package-lock.json'), 'utf8'), /hasInstallScript/);
  });

  it('runs a compiled function by import and by require', () => {
    for (const file of ['main.mjs', 'main.cjs']) project.assertWorks(file);
  });

  it('does so on other versions of Node', function () {
    if (!process.env.TEST_NODES) this.skip();
    for (const node of process.env.TEST_NODES.split(delimiter)) {
      for (const file of ['main.mjs', 'main.cjs'])
        project.assertWorks(file, [node], { TRACEFUSE_CACHE: scratchFolder() });
    }
  });

  it('has a command that passes its own checks', () => {
    assert.match(project.run([...command, 'doctor']), /ok +Compiler/);
  });

  it('serves a model, and keeps its answer to a schema', async () => {
    const model = join(checkout, 'test/fixtures/decoders/tiny-llama');
    const args = [`${installed}/dist/cli/main.js`, 'serve', '--model', model, '--port', '0'];
    const env = { ...process.env, ...noTools };
    const server = spawn(process.execPath, args, { cwd: project.folder, env, stdio: ['ignore', 'pipe', 'ignore'] });
    try {
      const [url] =
        /http:\S+/.exec(String(await once(server.stdout, 'readable').then(() => server.stdout.read()))) ?? [];
      const format = { type: 'json_schema', json_schema: { schema: { const: [1] } } };
      const body = JSON.stringify({ prompt: 'a', response_format: format });
      assert.match(await (await fetch(`${url}/v1/completions`, { method: 'POST', body })).text(), /"text":"\[1\]"/);
    } finally {
      server.kill();
    }
  });

  it('builds nothing when it is installed from a lock file with scripts on', () => {
    const locked = new Project();
    locked.run(['npm', 'install', '--package-lock-only', tarball]);
    locked.run(['npm', 'ci'], noTools);
    assert.ok(!locked.has(`${installed}/build`));
    locked.assertWorks();
  });

  it('works under pnpm', function () {
    if (!works(['pnpm', '--version'])) this.skip();
    const other = new Project();
    const output = other.run(['pnpm', 'add', '--store-dir', scratchFolder(), tarball], noTools);
    assert.doesNotMatch(output, /build scripts/);
    for (const file of ['main.mjs', 'main.cjs']) other.assertWorks(file);
  });

  for (const [format, outfile] of [
    ['esm', 'out/bundle.mjs'],
    ['cjs', 'out/bundle.cjs'],
  ] as const) {
    it(`works beside a bundle in ${format}, and says so when it is inside one`, () => {
      const options = { absWorkingDir: project.folder, entryPoints: ['main.mjs'], bundle: true, format, outfile };
      buildSync({ ...options, platform: 'node', external: ['tracefuse'] });
      project.assertWorks(outfile);
      buildSync({ ...options, platform: 'node', logLevel: 'error' });
      assert.match(project.try([process.execPath, outfile]).stderr, /Error: .*bundled. Mark it as external/);
    });
  }

  it('has types that check by themselves, for modules, CommonJS and bundlers', () => {
    const source = `
      import { compile, ones, type Tensor } from 'tracefuse';
      import { loadEmbedder } from 'tracefuse/models';
      import { loadOnnx } from 'tracefuse/onnx';
      export const logits: Promise<Tensor> = loadOnnx('model.onnx').then((model) => model.forward({}).logits);
      export const total: number = compile((x: Tensor) => x.sum())(ones([2])).item();
      export const vectors: Promise<Float32Array[]> = loadEmbedder('folder').then((model) => model.embed(['text']));
      // @ts-expect-error A tensor is no string.
      export const text: string = ones([2]);`;
    const tsc = [join(checkout, 'node_modules/.bin/tsc'), '--noEmit', '--strict', '--target', 'es2022'];
    const nodeTypes = ['--lib', 'es2022', '--typeRoots', join(checkout, 'node_modules/@types'), '--types', 'node'];
    for (const file of ['typed.mts', 'typed.cts', 'typed.ts']) project.write(file, source);
    project.run([...tsc, ...nodeTypes, '--module', 'nodenext', 'typed.mts', 'typed.cts']);
    project.run([...tsc, ...nodeTypes, '--module', 'esnext', '--moduleResolution', 'bundler', 'typed.ts']);
  });

  describe('with a shipped cache and no compiler', () => {
    const noCompiler = { CXX: '/nonexistent' };
    before(() => project.assertWorks());

    it('runs from a read-only mount', function () {
      const isolated = ['unshare', '--map-root-user', '--mount'];
      if (!works([...isolated, 'true'])) this.skip();
      const script = 'mount --bind -o ro "$TRACEFUSE_CACHE" "$TRACEFUSE_CACHE" && exec "$@"';
      project.run(['sh', '-c', 'touch -t 200001010000 kernels/*']);
      project.assertWorks('main.mjs', [...isolated, 'sh', '-c', script, 'sh', process.execPath], noCompiler);
    });

    it("runs as another user from root's files, and says when that user cannot read them", function () {
      const asNobody = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups', process.execPath];
      if (process.getuid?.() !== 0 || !works([...asNobody, '--version'])) this.skip();
      project.run(['chmod', 'a+rx', '..', '../..']);
      assert.match(project.try([...asNobody, 'main.mjs'], noCompiler).stderr, /cannot read .*chmod -R a\+rX/);
      project.run(['chmod', '-R', 'a+rX', 'kernels']);
      project.assertWorks('main.mjs', asNobody, noCompiler);
    });
  });

  it('names the command that builds the addon where none fits, and works after it', () => {
    const bare = new Project('my app');
    bare.run(['npm', 'install', '--ignore-scripts', tarball]);
    rmSync(bare.path(`${installed}/prebuilds/${process.platform}-${process.arch}`), { recursive: true });
    const advice = /cannot load its native addon .* no prebuilt one .* Run "npx tracefuse build"/;
    assert.match(bare.try([process.execPath, 'main.mjs']).stderr, advice);
    assert.match(bare.try([...command, 'doctor']).stdout, advice);
    bare.run([...command, 'build']);
    assert.deepEqual(readdirSync(bare.path(`${installed}/build/Release`)), ['tracefuse.node']);
    bare.assertWorks();
  });
});

describe('the repository', () => {
  let repository: string;

  // A commit of the files as they are now.
  before(function () {
    if (!works(['git', 'rev-parse', 'HEAD'])) this.skip();
    repository = scratchFolder();
    const files = outputOf(runIn(checkout, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']));
    for (const file of files.split('\0').filter((path) => path !== '' && path !== 'node_modules')) {
      if (existsSync(join(checkout, file))) cpSync(join(checkout, file), join(repository, file));
    }
    const git = ['git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Test']])
      outputOf(runIn(repository, [...git, ...args]));
  });

  it('installs by its git URL', () => {
    const project = new Project();
    project.run(['npm', 'install', '--omit=dev', `git+${pathToFileURL(repository).href}`]);
    for (const file of ['main.mjs', 'main.cjs']) project.assertWorks(file);
  });

  it('builds nothing for `npm ci` in a checkout', () => {
    outputOf(runIn(repository, ['npm', 'ci', '--omit=dev'], noTools));
    assert.deepEqual(
      readdirSync(repository).filter((name) => ['build', 'dist', 'prebuilds'].includes(name)),
      [],
    );
  });
});
