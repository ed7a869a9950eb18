// Turns the manual's examples into modules, checks their types in one go, and runs them in a few processes.
import assert from 'node:assert/strict';
import { fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { getKnown } from '../../lib/support/collections.js';
import { checkOutput } from './output.js';
import { importPattern, marksOf, root } from './pages.js';
import type { Program } from './pages.js';
import { writeSampleFiles } from './sample-files.js';

interface Result {
  readonly blocks: string[][];
  readonly error?: string;
}

/** Every line of code keeps the number that it has on its page. Each block opens a scope inside the one before. */
function moduleOf({ name, blocks, setups }: Program) {
  const imports = setups.map(({ code }, at) => {
    const names = [...code.matchAll(/^export (?:async )?\w+ (\w+)/gm)].map((found) => found[1]);
    return `import { ${names.join(', ')} } from './${name}.setup${at}.js';`;
  });
  const lines: string[] = [];
  for (const { line, code } of blocks) {
    const body = code.replaceAll(importPattern, (statement) => {
      imports.push(statement.replaceAll('\n', ' '));
      return statement.replaceAll(/[^\n]/g, '');
    });
    lines[line - 2] = '{ startBlock();';
    body.split('\n').forEach((each, at) => (lines[line - 1 + at] = each.replace(/^export /, '')));
  }
  return `export {}; ${imports.join(' ')}${lines.join('\n')}${'}'.repeat(blocks.length)}`;
}

/** A program that never waits for its kernels ends before they are there, so compiling them would only cost time. */
const waitsForKernels = /\.ready\(|background: false|fullgraph|warmup\(|profile\(|exportCompiled\(/;

function environmentOf(program: Program): NodeJS.ProcessEnv {
  const variables = marksOf(program).flatMap((mark) => (mark.includes('=') ? [mark.split('=')] : []));
  const compiles = [...program.setups, ...program.blocks].some(({ code }) => waitsForKernels.test(code));
  return { ...(!compiles && { CXX: 'no-compiler' }), ...Object.fromEntries(variables) };
}

export class Examples {
  private readonly folder: string;
  private readonly results = new Map<string, Result>();
  /** One line for each, which names the page. */
  readonly typeErrors: string;

  constructor(programs: readonly Program[]) {
    // Inside the package, where its name leads to the built files and their declarations, as it does for a user.
    mkdirSync(join(root, 'build'), { recursive: true });
    const folder = (this.folder = mkdtempSync(join(root, 'build', 'examples-')));
    const write = (file: string, content: string) => writeFileSync(join(folder, file), content);
    for (const program of programs) {
      write(`${program.name}.ts`, moduleOf(program));
      program.setups.forEach(({ line, code }, at) =>
        write(`${program.name}.setup${at}.ts`, `export {};${'\n'.repeat(line - 1)}${code}`),
      );
    }
    write('globals.d.ts', 'declare function startBlock(): void;');
    const compilerOptions = {
      strict: true,
      target: 'ES2022',
      lib: ['ES2023', 'ESNext.Disposable'],
      module: 'NodeNext',
      types: ['node'],
      skipLibCheck: true,
      verbatimModuleSyntax: true,
      sourceMap: true,
    };
    write('tsconfig.json', JSON.stringify({ compilerOptions }));
    const tsc = spawnSync(join(root, 'node_modules/.bin/tsc'), ['--pretty', 'false'], {
      cwd: folder,
      encoding: 'utf8',
    });
    assert.ifError(tsc.error);
    this.typeErrors = (tsc.stdout + tsc.stderr).replaceAll(/^(\S+)-\d+(?:\.setup\d+)?\.ts\((\d+),\d+\)/gm, '$1.md:$2');
  }

  /** Programs with the same environment share a process. Those of a page keep their order, since they share its files. */
  async run(programs: readonly Program[], shared: NodeJS.ProcessEnv = {}) {
    const processes: { key: string; group: { name: string; file: string; folder: string }[] }[] = [];
    for (const program of programs) {
      const folder = join(this.folder, basename(program.page));
      if (!existsSync(folder)) await writeSampleFiles(folder);
      const [key, { name }] = [JSON.stringify(environmentOf(program)), program];
      const earliest = processes.findLastIndex(({ group }) => group.some((each) => each.folder === folder));
      let at = processes.findIndex((each, position) => position >= earliest && each.key === key);
      if (at < 0) at = processes.push({ key, group: [] }) - 1;
      processes[at].group.push({ name, file: join(this.folder, `${name}.js`), folder });
    }
    for (const { key, group } of processes) {
      const child = fork(join(root, 'test/docs/runner.mjs'), [JSON.stringify(group)], {
        env: { ...process.env, ...shared, ...(JSON.parse(key) as NodeJS.ProcessEnv) },
        execArgv: ['--enable-source-maps', '--no-warnings'],
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      });
      let results: Record<string, Result> = {};
      child.on('message', (message) => (results = message as typeof results));
      const [stderr] = await Promise.all([text(child.stderr as Readable), once(child, 'close')]);
      process.stderr.write(stderr);
      for (const { name } of group)
        this.results.set(name, results[name] ?? { blocks: [], error: `its process ended early: ${stderr}` });
    }
  }

  /** Throws unless the program ran to its end, and printed what its page shows. */
  check({ name, page, blocks }: Program) {
    const result = getKnown(this.results, name);
    if (result.error !== undefined) throw new Error(result.error);
    blocks.forEach((block, at) => checkOutput(page, block, result.blocks[at]));
  }

  remove() {
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export const titleOf = ({ page, blocks }: Program) => `${page}:${blocks[0].line}`;

/** Those that are run, and need this. */
export function needing(programs: readonly Program[], need: 'hub' | 'large' | 'gpu' | undefined) {
  return programs.filter((program) => {
    const marks = marksOf(program);
    const runs = !marks.some((mark) => mark === 'types only' || mark.startsWith('quotes '));
    return runs && ['gpu', 'large', 'hub'].find((each) => marks.includes(each)) === need;
  });
}
