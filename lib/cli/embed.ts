import { open } from 'node:fs/promises';
import { fileError } from '../io/files.js';
import type { Embedder, ModelOptions } from '../models/index.js';
import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { interruptibly } from './interrupt.js';
import { readLines } from './lines.js';
import { printLine, shortFloats } from './output.js';
import { progressDisplay } from './progress.js';

const defaultModel = 'sentence-transformers/all-MiniLM-L6-v2';

const usage = `Usage: tracefuse embed [options] [texts...]

Prints {"text": ..., "embedding": [...]} on a line for each text. With no texts, it reads
one a line from --file or standard input.

Options:
  -m, --model <name>     A model on the hub, or a folder (${defaultModel})
  -f, --file <path>      Read the texts from a file; - is standard input
      --prefix <text>    Put this before each text, such as "query: "
      --revision <name>  A branch, tag or commit of the model (main)
      --offline          Use only what is cached
  -h, --help             Show this`;

const options = {
  model: { type: 'string', short: 'm', default: defaultModel },
  file: { type: 'string', short: 'f' },
  prefix: { type: 'string' },
  revision: { type: 'string' },
  offline: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Opens a file now, so that a wrong path is reported before a model is downloaded. */
async function openTexts(texts: string[], file: string | undefined): Promise<AsyncIterable<string[]> | string[][]> {
  if (texts.length > 0) {
    if (file !== undefined) throw new UsageError('give texts or --file, not both');
    return [texts];
  }
  if (file === undefined && process.stdin.isTTY)
    throw new UsageError('no texts were given: see "tracefuse embed --help"');
  if (file === undefined || file === '-') return readLines('standard input', process.stdin);
  const handle = await open(file).catch((error: unknown) => {
    throw fileError(file, error);
  });
  return readLines(file, handle.createReadStream());
}

async function load(model: string, settings: ModelOptions): Promise<Embedder> {
  // Imported late, so that --help is quick, and a failure to load is reported like any other.
  const { loadEmbedder } = await import('../models/index.js');
  const progress = progressDisplay(process.stderr);
  return interruptibly((signal) =>
    loadEmbedder(model, { ...settings, signal, onProgress: progress.update }).finally(() => progress.close()),
  );
}

export const embed: Command = {
  summary: 'Turn texts into vectors',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    const groups = await openTexts(positionals, values.file);
    const embedder = await load(values.model, { revision: values.revision, offline: values.offline });
    for await (const texts of groups) {
      const vectors = await embedder.embed(texts, { prefix: values.prefix });
      for (const [index, text] of texts.entries()) {
        await printLine(JSON.stringify({ text, embedding: shortFloats(vectors[index]) }));
      }
    }
  },
};
