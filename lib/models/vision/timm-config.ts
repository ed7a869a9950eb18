// What the config.json of a model from timm says of its preprocessing and its labels, as transformers reads it.
import { Config } from '../../io/json.js';
import { readLabels } from '../labels.js';
import { byShorterSide, maxSize, roundToEven } from './geometry.js';
import type { Geometry } from './geometry.js';
import { imageNet, normalization, readPerChannel } from './normalization.js';
import type { ProcessorConfig } from './processor-config.js';

/** Whether a network's settings are timm's. */
export const isTimm = ({ processor }: { readonly processor: string }): boolean => processor === 'TimmWrapper';

function readGeometry(config: Config): Geometry {
  const given = config.get('input_size') ?? [3, 224, 224];
  if (!Array.isArray(given) || given.length !== 3 || given[0] !== 3)
    throw config.error('input_size must be [3, height, width]');
  const [height, width] = [1, 2].map((at) =>
    new Config(config.source, { input_size: given[at] as unknown }).count('input_size', undefined, maxSize),
  );
  const kept = config.number('crop_pct', 0.875);
  if (kept < 0.5 || kept > 1) throw config.error(`crop_pct must be from 0.5 to 1, not ${kept}`);
  const whole = [Math.floor(height / kept), Math.floor(width / kept)] as const;
  const squashes =
    config.oneOf('crop_mode', height === width ? ['center', 'squash'] : ['squash'], 'center') === 'squash';
  return { height, width, resize: squashes ? () => whole : byShorterSide(whole[0]), roundMargin: roundToEven };
}

export function readTimmProcessor(model: Config): ProcessorConfig {
  const config = model.object('pretrained_cfg');
  config.checkSettings({ applied: [], inert: [], refused: { in_chans: [3], chans: [3], img_size: [] } });
  const [means, deviations] = [
    readPerChannel(config, 'mean', imageNet.means),
    readPerChannel(config, 'std', imageNet.deviations),
  ];
  return {
    ...readGeometry(config),
    mode: config.oneOf('interpolation', ['bilinear', 'bicubic'] as const, 'bicubic'),
    ...normalization(config, 1 / 255, { means, deviations }),
  };
}

/** With so many classes, transformers looks their names up in a larger part of ImageNet. */
const largerImageNets = [11221, 11821, 21841, 21842, 21843];

export async function readTimmLabels(config: Config): Promise<string[]> {
  const names = config.get('label_names');
  if (names !== undefined) {
    const isName = (name: unknown): name is string => typeof name === 'string';
    if (Array.isArray(names) && names.length > 0 && names.every(isName)) return names;
    throw config.error('label_names must be a list of strings');
  }
  if (config.get('num_classes') === 0) throw config.error('the model has no head: load it with loadImageEmbedder');
  const count = config.count('num_classes', 2);
  if (largerImageNets.includes(count))
    throw config.error(`the names of ${count} classes are not known: add label_names`);
  if (count === 1000) return [...(await import('./imagenet-labels.js')).imageNetLabels];
  return readLabels(config.withDefaults({ num_labels: count }));
}
