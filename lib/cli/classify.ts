import type { ImageClassifier } from '../models/index.js';
import { messageOf } from '../support/describe.js';
import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { decodeImage, readImageFile, requireSharp } from './image-files.js';
import { loadModel, modelOptions, modelUsage, parseTopK } from './model.js';
import { printLine, shortFloat } from './output.js';

const defaultModel = 'microsoft/resnet-50';

const usage = `Usage: tracefuse classify [options] <images...>

Prints {"file": ..., "labels": [{"label": ..., "score": ...}, ...]} on a line for each image file.
It reads them with sharp, which is installed apart: npm install sharp

Options:
  -m, --model <name>     A model on the hub, or a folder (${defaultModel})
  -k, --top-k <n>        How many labels to print (5)
${modelUsage}`;

const options = {
  model: { type: 'string', short: 'm', default: defaultModel },
  'top-k': { type: 'string', short: 'k' },
  ...modelOptions,
} as const;

export const classify: Command = {
  summary: 'Say what images show',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    if (positionals.length === 0) throw new UsageError('no images were given: see "tracefuse classify --help"');
    const topK = parseTopK(values['top-k']);
    let classifier: ImageClassifier | undefined;
    for (const file of positionals) {
      const bytes = await readImageFile(file);
      const image = await decodeImage(requireSharp(), file, bytes);
      // Only now, so that a wrong path or a missing sharp is reported before a model is downloaded.
      classifier ??= await loadModel(values, (models) => models.loadImageClassifier);
      const found = await classifier.classify(image, { topK }).catch((cause: unknown) => {
        throw new Error(`${file}: ${messageOf(cause)}`, { cause });
      });
      const labels = found.map(({ label, score }) => ({ label, score: shortFloat(score) }));
      await printLine(JSON.stringify({ file, labels }));
    }
  },
};
