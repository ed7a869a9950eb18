import type { Config } from '../../io/json.js';
import { withModelFiles } from '../../io/model-files.js';
import { readLabels } from '../labels.js';
import type { Activation } from '../layer-config.js';
import { checkModelOptions, loadWeights } from '../loading.js';
import type { ModelOptions } from '../loading.js';
import { imageArchitecture } from './architectures.js';
import { ImageClassifier } from './classifier.js';
import { readProcessorConfig } from './processor-config.js';
import { ImageProcessor } from './processor.js';

/** From logits to scores, as in transformers' pipeline. */
function readScoring(config: Config, labels: number): Activation {
  const kinds = ['single_label_classification', 'multi_label_classification', 'regression'] as const;
  const kind = config.oneOf('problem_type', kinds, kinds[0]);
  if (kind === 'regression') return (logits) => logits;
  if (kind === 'multi_label_classification' || labels === 1) return (logits) => logits.sigmoid();
  return (logits) => logits.softmax(1);
}

/** Takes the name of a model on the hub, or a folder. */
export async function loadImageClassifier(nameOrFolder: string, options?: ModelOptions): Promise<ImageClassifier> {
  const op = 'loadImageClassifier';
  const settings = checkModelOptions(op, options);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, settings, async (files) => {
    const config = await files.config('config.json');
    const architecture = imageArchitecture(config);
    const preprocessing = await readProcessorConfig(
      files,
      config.string('image_processor_type', architecture.processor),
    );
    const labels = readLabels(config);
    const toScores = readScoring(config, labels.length);
    const module = architecture.create(config, labels.length, preprocessing);
    await loadWeights(module, files, config, architecture.rename, settings);
    await module.afterLoading?.();
    const processor = new ImageProcessor(preprocessing, settings.device);
    return new ImageClassifier({ module, processor, labels, toScores }, settings);
  });
}
