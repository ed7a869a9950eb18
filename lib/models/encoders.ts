// The architectures that encode text, under the `model_type` of their config.json.
import type { Config } from '../io/json.js';
import { readBertConfig, renameBertKey } from './bert-checkpoint.js';
import { Bert } from './bert.js';
import type { TextEncoder } from './sentence-encoder.js';

export interface EncoderArchitecture {
  /** With initial weights. */
  readonly create: (config: Config) => TextEncoder;
  /** From a checkpoint's key to the module's. */
  readonly rename: (key: string) => string | undefined;
}

const architectures: Readonly<Record<string, EncoderArchitecture>> = {
  bert: { create: (config) => new Bert(readBertConfig(config)), rename: renameBertKey },
};

export function encoderArchitecture(config: Config): EncoderArchitecture {
  const architecture = architectures[config.oneOf('model_type', Object.keys(architectures))];
  if (config.object('auto_map').has('AutoModel')) {
    throw config.error('auto_map is not supported: the model has Python code of its own');
  }
  return architecture;
}
