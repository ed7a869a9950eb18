import { parseCommandLine } from './command.js';
import type { Command } from './command.js';
import { loadModel, modelOptions, modelUsage } from './model.js';
import { printLine, shortFloats } from './output.js';
import { openTexts } from './texts.js';

const defaultModel = 'sentence-transformers/all-MiniLM-L6-v2';

const usage = `Usage: tracefuse embed [options] [texts...]

Prints {"text": ..., "embedding": [...]} on a line for each text. With no texts, it reads
one a line from --file or standard input.

Options:
  -m, --model <name>     A model on the hub, or a folder (${defaultModel})
  -f, --file <path>      Read the texts from a file; - is standard input
      --prefix <text>    Put this before each text, such as "query: "
${modelUsage}`;

const options = {
  model: { type: 'string', short: 'm', default: defaultModel },
  file: { type: 'string', short: 'f' },
  prefix: { type: 'string' },
  ...modelOptions,
} as const;

export const embed: Command = {
  summary: 'Turn texts into vectors',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    const groups = await openTexts('embed', positionals, values.file);
    const embedder = await loadModel(values, (models) => models.loadEmbedder);
    for await (const texts of groups) {
      const vectors = await embedder.embed(texts, { prefix: values.prefix });
      for (const [index, text] of texts.entries()) {
        await printLine(JSON.stringify({ text, embedding: shortFloats(vectors[index]) }));
      }
    }
  },
};
