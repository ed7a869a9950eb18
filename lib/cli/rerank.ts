import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { loadModel, modelOptions, modelUsage, parseTopK } from './model.js';
import { printLine, shortFloat } from './output.js';
import { openTexts } from './texts.js';

const defaultModel = 'cross-encoder/ms-marco-MiniLM-L6-v2';

const usage = `Usage: tracefuse rerank [options] <query> [texts...]

Prints {"index": ..., "score": ..., "text": ...} on a line for each text, the best answer to
the query first. With no texts, it reads one a line from --file or standard input.

Options:
  -m, --model <name>     A model on the hub, or a folder (${defaultModel})
  -f, --file <path>      Read the texts from a file; - is standard input
  -k, --top-k <n>        Print only the best so many
${modelUsage}`;

const options = {
  model: { type: 'string', short: 'm', default: defaultModel },
  file: { type: 'string', short: 'f' },
  'top-k': { type: 'string', short: 'k' },
  ...modelOptions,
} as const;

interface Ranked {
  readonly index: number;
  readonly score: number;
  readonly text: string;
}

export const rerank: Command = {
  summary: 'Sort texts by how well they answer a query',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    if (positionals.length === 0) throw new UsageError('no query was given: see "tracefuse rerank --help"');
    const [query, ...given] = positionals;
    const topK = parseTopK(values['top-k']);
    const groups = await openTexts('rerank', given, values.file);
    const reranker = await loadModel(values, (models) => models.loadReranker);
    let best: Ranked[] = [];
    let index = 0;
    for await (const texts of groups) {
      const scores = await reranker.score(query, texts);
      for (const [at, text] of texts.entries()) best.push({ index: index++, score: shortFloat(scores[at]), text });
      best = best.sort((first, second) => second.score - first.score).slice(0, topK);
    }
    for (const ranked of best) await printLine(JSON.stringify(ranked));
  },
};
