import { loadImageClassifier } from '../models/index.js';
import type { ImageClassifier } from '../models/index.js';
import { messageOf } from '../support/describe.js';
import { UsageError } from './command.js';
import type { Command } from './command.js';
import { decodeImage, readImageFile, requireSharp } from './image-files.js';
import { modelCommand, parseTopK } from './model.js';
import { printLine, shortFloat } from './output.js';

export const classify: Command = modelCommand({
  summary: 'Say what images show',
  usage: `classify [options] <images...>

Prints {"file": ..., "labels": [{"label": ..., "score": ...}, ...]} on a line for each image file.
It reads them with sharp, which is installed apart: npm install sharp`,
  defaultModel: 'microsoft/resnet-50',
  options: {
    'top-k': { type: 'string', short: 'k', value: 'n', help: 'How many labels to print (5)' },
  },
  async run({ values, positionals, load }) {
    if (positionals.length === 0) throw new UsageError('no images were given: see "tracefuse classify --help"');
    const topK = parseTopK(values['top-k']);
    let classifier: ImageClassifier | undefined;
    for (const file of positionals) {
      const bytes = await readImageFile(file);
      const image = await decodeImage(requireSharp(), file, bytes);
      // Only now, so that a wrong path or a missing sharp is reported before a model is downloaded.
      classifier ??= await load(loadImageClassifier);
      const found = await classifier.classify(image, { topK }).catch((cause: unknown) => {
        throw new Error(`${file}: ${messageOf(cause)}`, { cause });
      });
      const labels = found.map(({ label, score }) => ({ label, score: shortFloat(score) }));
      await printLine(JSON.stringify({ file, labels }));
    }
  },
});
