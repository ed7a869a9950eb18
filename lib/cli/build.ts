import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, mkdir, rename, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileError } from '../io/files.js';
import { checkPlatform, packageRoot } from '../runtime/addon-file.js';
import { runSync } from '../runtime/io-task.js';
import { removeStaleTemporaries, temporaryName } from '../runtime/temporary-files.js';
import { cpuQuota } from '../runtime/settings.js';
import { findCompiler, findProgram } from '../runtime/toolchain.js';
import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { printLine } from './output.js';

const usage = `Usage: tracefuse build [options]

Builds the native addon from the package's source, for a platform that has no prebuilt one.
It needs a C++17 compiler, make and Python 3.

Options:
  -o, --output <path>  Write it there, for TRACEFUSE_ADDON, and not into the package
  -h, --help           Show this`;

const options = { output: { type: 'string', short: 'o' }, help: { type: 'boolean', short: 'h' } } as const;

const nodePrefix = dirname(dirname(process.execPath));

/** npm and pnpm each come with one. */
function findNodeGyp(): string[] {
  const withNode = join(nodePrefix, 'lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js');
  const script = [process.env.npm_config_node_gyp, withNode].find((path) => path?.endsWith('.js') && existsSync(path));
  if (script !== undefined) return [process.execPath, script];
  const program = findProgram('node-gyp');
  if (program !== undefined) return [program];
  throw new Error('node-gyp was not found: run this as "npx tracefuse build", or install node-gyp');
}

/** The package keeps binding.gyp out of its root, where package managers would take it for an install script. */
async function copySources(folder: string): Promise<void> {
  const headers = dirname(createRequire(import.meta.url).resolve('node-addon-api/package.json'));
  const sources = [
    [join(packageRoot, 'native'), 'native'],
    [join(packageRoot, 'package.json'), 'package.json'],
    [join(packageRoot, 'dist', 'binding.gyp'), 'binding.gyp'],
    [headers, 'node_modules/node-addon-api'],
  ];
  for (const [from, to] of sources) await cp(from, join(folder, to), { recursive: true, dereference: true });
}

async function runNodeGyp(folder: string): Promise<void> {
  const [program, ...script] = findNodeGyp();
  const jobs = Math.min(availableParallelism(), Math.ceil(cpuQuota()));
  const args = [...script, 'rebuild', '--loglevel=warn', `--jobs=${jobs}`];
  // Otherwise node-gyp downloads the headers.
  if (existsSync(join(nodePrefix, 'include/node/node_api.h'))) args.push(`--nodedir=${nodePrefix}`);
  const [status] = await once(spawn(program, args, { cwd: folder, stdio: ['ignore', 'ignore', 'inherit'] }), 'close');
  if (status !== 0) throw new Error('the build failed, as shown above: it needs a C++17 compiler, make and Python 3');
}

export const build: Command = {
  summary: 'Build the native addon from source',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    if (positionals.length > 0) throw new UsageError(`build takes no arguments, not "${positionals[0]}"`);
    const output = resolve(values.output ?? join(packageRoot, 'build/Release/tracefuse.node'));
    if (!output.endsWith('.node')) throw new UsageError('the name of --output must end in .node');
    checkPlatform();
    findCompiler();

    // Beside the output, which so changes by rename: a running process may have the old one mapped.
    runSync(removeStaleTemporaries(dirname(output)));
    const folder = join(dirname(output), temporaryName('build'));
    await mkdir(folder, { recursive: true }).catch((error: unknown) => {
      throw new Error(`${fileError(dirname(output), error).message}: choose another place with --output`);
    });
    try {
      process.stderr.write('Building the native addon, which takes a minute or two...\n');
      await copySources(folder);
      await runNodeGyp(folder);
      await rename(join(folder, 'build/Release/tracefuse.node'), output);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
    await printLine(`Built ${output}`);
  },
};
