import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import type { BuildOptions } from 'esbuild';
import { inChild, scratchFolder } from '../support/child.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

// The types and the comment move the lines of the JavaScript away from these.
const application = `import { explain, ones, type Tensor } from 'tracefuse';
interface Unused {
  field: number;
}
/* Another line. */
function scale(x: Tensor): Tensor {
  const total: Tensor = x.sum();
  return x.mul(total.item());
}
const { breaks, graphs } = await explain(scale, ones([2]));
console.log(JSON.stringify([breaks[0].file, breaks[0].line, graphs[0].guards[0]]));
`;

describe("the user's source line", () => {
  let folder = '';
  let source = '';

  before(() => {
    folder = join(realpathSync(scratchFolder()), 'an app (new)');
    source = join(folder, 'src/main.ts');
    const installed = join(folder, 'node_modules/tracefuse');
    for (const path of [installed, join(folder, 'src')]) mkdirSync(path, { recursive: true });
    for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(installed, name), { recursive: true });
    for (const name of ['build', 'native', 'node_modules']) symlinkSync(join(root, name), join(installed, name));
    writeFileSync(source, application);
  });

  async function built(options: BuildOptions) {
    const outfile = join(folder, 'out/main.mjs');
    await build({ entryPoints: [source], outfile, format: 'esm', platform: 'node', sourcemap: true, ...options });
    return outfile;
  }

  async function sitesIn(script: string, ...flags: string[]) {
    const { stdout } = await promisify(execFile)(process.execPath, [...flags, script]);
    return JSON.parse(stdout) as [file: string, line: number, guard: string];
  }

  const cases: [string, BuildOptions, string[]][] = [
    ['a map beside the script', {}, []],
    ['--enable-source-maps', {}, ['--enable-source-maps']],
    [
      'the inline map of a minified bundle',
      { bundle: true, external: ['tracefuse'], minify: true, sourcemap: 'inline' },
      [],
    ],
  ];
  for (const [name, options, flags] of cases) {
    it(`is found through ${name}`, async () =>
      assert.deepEqual(await sitesIn(await built(options), ...flags), [
        source,
        8,
        `size 0 of argument ${options.minify ? 'e' : 'x'} at ${source}:7 is 2`,
      ]));
  }

  it("is the script's own where the map is damaged or missing", async () => {
    const script = await built({});
    writeFileSync(`${script}.map`, '{');
    assert.deepEqual((await sitesIn(script)).slice(0, 2), [script, 4]);
    rmSync(`${script}.map`);
    assert.deepEqual((await sitesIn(script)).slice(0, 2), [script, 4]);
  });
});

describe('TRACEFUSE_LOGS', () => {
  const program = `
    const f = tf.compile((x) => x.relu().mul(x.sum().item()));
    for (const x of [tf.ones([2]), tf.ones([3]), tf.ones([3, 1])]) f(x);`;
  const logsOf = async (topics: string) =>
    (await inChild(program, { TRACEFUSE_LOGS: topics, CXX: 'none', NODE_NO_WARNINGS: '1' })).stderr;

  const expected = {
    graph: /%1: float32\[2\] = relu\(%0\)/,
    breaks: /graph break at .*:3: JavaScript read a tensor's value\. To avoid it/,
    guards: /size 0 of argument x at .*:3 is 2/,
    recompiles:
      /is 2, but it is 3.*another graph: it has argument x \(float32, rank 2\) at .*:3, where an earlier one has .* rank 1/s,
    passes: /decompose made \d+ rewrites/,
    fusion: /kernel0: .*sum/,
    code: /TF_KERNEL kernel0/,
  };
  for (const [topic, pattern] of Object.entries(expected)) {
    it(`prints ${topic}, and nothing else`, async () => {
      const logs = await logsOf(topic);
      assert.match(logs, pattern);
      assert.deepEqual([...new Set(logs.match(/^\[tracefuse \w+\]/gm))], [`[tracefuse ${topic}]`]);
    });
  }

  it('prints a break once, however often it happens', async () => {
    assert.equal((await logsOf('breaks')).match(/graph break/g)?.length, 1);
  });

  it('names the argument whose size has changed, wherever it lies', async () => {
    const source = `
      const f = tf.compile((first, batch, { last }) => [first, batch.ids[1], batch['a b'], last].map((x) => x.neg()), { dynamic: false });
      for (const sizes of [[1, 1, 1, 1], [2, 1, 1, 1], [1, 2, 1, 1], [1, 1, 2, 1], [1, 1, 1, 2]]) {
        const [a, b, c, last] = sizes.map((size) => tf.ones([size]));
        f(a, { ids: [null, b], 'a b': c }, { last });
      }
      const rest = tf.compile(async function (scale = 1, ...others) { return others[0].mul(scale); });
      for (const size of [1, 2]) await rest(2, tf.ones([size]));`;
    const { stderr } = await inChild(source, { TRACEFUSE_LOGS: 'recompiles', CXX: 'none' });
    assert.deepEqual(
      Array.from(stderr.matchAll(/recompiles\] \n {2}expected that size 0 of (.*?) at /g), ([, name]) => name),
      ['argument first', 'argument batch.ids[1]', 'argument batch["a b"]', 'arguments[2].last', 'arguments[1]'],
    );
  });

  it('prints nothing when it is empty, and warns of a topic that it lacks', async () => {
    assert.equal(await logsOf(''), '');
    assert.match((await inChild(program, { TRACEFUSE_LOGS: 'break', CXX: 'none' })).stderr, /has no topic "break"/);
  });
});
