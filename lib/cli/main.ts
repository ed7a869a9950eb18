#!/usr/bin/env node
import { packageVersion } from '../runtime/addon-file.js';
import { codeOf, messageOf } from '../support/describe.js';
import { build } from './build.js';
import { cache } from './cache.js';
import { UsageError } from './command.js';
import type { Command } from './command.js';
import { doctor } from './doctor.js';
import { embed } from './embed.js';
import { exportCommand } from './export.js';
import { generate } from './generate.js';
import { classify, detect, embedImage } from './image-tasks.js';
import { printLine } from './output.js';
import { rerank } from './rerank.js';
import { run } from './run.js';
import { serve } from './serve.js';
import { answer, classifyText, fill, tag, zeroShot } from './text-tasks.js';
import { transcribe } from './transcribe.js';

const commands = new Map<string, Command>(
  Object.entries({
    embed,
    rerank,
    'classify-text': classifyText,
    'zero-shot': zeroShot,
    tag,
    answer,
    fill,
    classify,
    'embed-image': embedImage,
    detect,
    generate,
    transcribe,
    serve,
    export: exportCommand,
    run,
    doctor,
    cache,
    build,
  }),
);

const usage = `Usage: tracefuse <command> [options]

Commands:
${[...commands].map(([name, { summary }]) => `  ${name.padEnd(15)}${summary}`).join('\n')}

Options:
  -h, --help     Show this, or a command's options
  -v, --version  Show the version`;

async function main([name, ...args]: string[]): Promise<void> {
  if (name === '--help' || name === '-h') return printLine(usage);
  if (name === '--version' || name === '-v') return printLine(packageVersion());
  const command = commands.get(name);
  if (command !== undefined) return command.run(args);
  const problem = name === undefined ? 'no command was given' : `"${name}" is not a command`;
  throw new UsageError(`${problem}: see "tracefuse --help"`);
}

function fail(error: unknown): void {
  // The reader has all that it wants, as `head` does.
  if (codeOf(error) === 'EPIPE') process.exit(0);
  const line = `tracefuse: ${messageOf(error).replace(/:?\s*\n\s*/g, (end) => (end[0] === ':' ? ': ' : '; '))}\n`;
  process.stderr.write(line, () => process.exit(error instanceof UsageError ? 2 : 1));
}

// A failed write also rejects its `printLine`, and nothing can be said about a broken stderr.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

main(process.argv.slice(2)).catch(fail);
