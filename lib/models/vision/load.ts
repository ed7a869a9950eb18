import { withModelFiles } from '../../io/model-files.js';
import type { Tensor } from '../../tensor/index.js';
import { readLabels } from '../labels.js';
import { checkModelOptions, loadWeights } from '../loading.js';
import type { ModelOptions } from '../loading.js';
import { imageArchitecture } from './architectures.js';
import { ImageClassifier } from './classifier.js';
import { readProcessorConfig } from './processor-config.js';
import { ImageProcessor } from './processor.js';

/** Takes the name of a model on the hub, or a folder. */
export async function loadImageClassifier(nameOrFolder: string, options?: ModelOptions): Promise<ImageClassifier> {
  const op = 'loadImageClassifier';
  const settings = checkModelOptions(op, options);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, settings, async (files) => {
    const config = await files.config('config.json');
    const architecture = imageArchitecture(config);
    const preprocessing = readProcessorConfig(await files.config('preprocessor_config.json'), architecture.processor);
    const labels = readLabels(config);
    const module = architecture.create(config, labels.length, preprocessing);
    await loadWeights(module, files, architecture.rename, settings);
    await module.afterLoading?.();

    const areIndependent = labels.length === 1 || config.get('problem_type') === 'multi_label_classification';
    const toScores = (logits: Tensor): Tensor => (areIndependent ? logits.sigmoid() : logits.softmax(1));
    const processor = new ImageProcessor(preprocessing, settings.device);
    return new ImageClassifier({ module, processor, labels, toScores }, settings);
  });
}
