import type { HubOptions } from '../io/hub/snapshot.js';
import { hubOptionNames, withModelFiles } from '../io/model-files.js';
import { fetchTokenizerFiles } from '../io/tokenizer/read.js';
import { checkOptions } from '../tensor/arguments.js';
import { findArchitecture } from './registry.js';
import { canServe, modelTypeOf, tasks } from './tasks.js';
import type { Task } from './tasks.js';
import { fetchSentenceFiles, pipelineFile } from './text/sentence-files.js';
import { fetchWeights } from './weights.js';

/** The loaders read these where a model has them. */
const optionalFiles = [
  'adapter_config.json',
  'processor_config.json',
  'preprocessor_config.json',
  'generation_config.json',
  'chat_template.jinja',
];

export async function download(nameOrFolder: string, options?: HubOptions): Promise<string> {
  const op = 'downloadModel';
  const checked = checkOptions(op, options, hubOptionNames);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, checked, async (files) => {
    const config = await files.config('config.json');
    const architecture = await findArchitecture(modelTypeOf(config, ''));
    // A model of an unknown type is taken for a text encoder.
    const mayServe = (task: Task): boolean =>
      architecture ? canServe(architecture, task) : task === tasks.loadEmbedder;
    // Offline, the cache has to answer only for the files that could change the results of this kind of model.
    for (const file of optionalFiles) await files.findIfReachable(file);
    if (mayServe(tasks.loadGenerator) || mayServe(tasks.loadTranscriber)) await files.find('generation_config.json');
    if (Object.values(tasks).some((task) => task.hasTokenizer && mayServe(task))) await fetchTokenizerFiles(files);
    const onlyEncodes = mayServe(tasks.loadEmbedder) && !mayServe(tasks.loadGenerator);
    if (onlyEncodes || (await files.findIfReachable(pipelineFile))) await fetchSentenceFiles(files);
    await fetchWeights(files, config);
    return files.folder;
  });
}
