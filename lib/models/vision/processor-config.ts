// What preprocessor_config.json says should be done to an image. The defaults are those of transformers.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { describeValue } from '../../support/describe.js';
import { byShorterSide, maxSize, stretched, uncropped, withinBox, withinSides } from './geometry.js';
import type { Geometry, Size } from './geometry.js';
import { imageNet, normalization, readPerChannel } from './normalization.js';
import type { Normalization, Statistics } from './normalization.js';
import { isTimm, readTimmProcessor } from './timm-config.js';

export interface ProcessorConfig extends Geometry, Normalization {
  readonly mode: 'bilinear' | 'bicubic';
}

interface Processor {
  readonly filter: number;
  readonly statistics: Statistics;
  /** Whether `read` applies `do_center_crop`. */
  readonly crops?: boolean;
  readonly read: (config: Config) => Geometry;
}

/** For a detector, which has to see small things. */
const maxUncroppedSize = 4096;

/** From this size on, ConvNeXt's processor crops nothing. */
const uncroppedSize = 384;

/** Pillow's numbers for the filters. */
const [bilinear, bicubic] = [2, 3];

const rules: SettingRules = {
  applied: [
    ['image_processor_type', 'feature_extractor_type', 'auto_map'],
    ['do_resize', 'size', 'max_size', 'default_to_square', 'crop_pct', 'crop_size', 'resample'],
    ['do_rescale', 'rescale_factor', 'do_normalize', 'image_mean', 'image_std'],
  ].flat(),
  // Every image is made RGB.
  inert: ['do_convert_rgb', 'return_tensors', 'device', 'disable_grouping'],
  refused: {
    do_center_crop: [false],
    use_square_size: [false],
    data_format: ['channels_first'],
    input_data_format: [],
  },
};

/** A size as an object. `isSquare` says whether a lone number means both sides or the shorter. */
function readSize(config: Config, key: string, byDefault: number, isSquare: boolean, limit = maxSize): Config {
  if (typeof config.get(key) === 'object') return config.object(key);
  if (key === 'size' && config.has(key)) config.oneOf('default_to_square', [isSquare], isSquare);
  const side = config.count(key, byDefault, limit);
  return new Config(`${config.source}: ${key}`, isSquare ? { height: side, width: side } : { shortest_edge: side });
}

function readSides(size: Config, keys = ['height', 'width'], limit = maxSize): Size {
  return [size.count(keys[0], undefined, limit), size.count(keys[1], undefined, limit)];
}

/** Resizes, and then may cut out the middle. */
function readCropped(config: Config, isSquare: boolean): Geometry {
  const size = readSize(config, 'size', 224, isSquare);
  size.checkSettings({ applied: [], inert: [], refused: { longest_edge: [], max_height: [], max_width: [] } });
  const side = size.has('shortest_edge') ? size.count('shortest_edge', undefined, maxSize) : undefined;
  const least = side === undefined ? readSides(size) : ([side, side] as const);
  const resize = side === undefined ? (): Size => least : byShorterSide(side);
  if (!config.isOn('do_center_crop', !isSquare)) return side === undefined ? stretched(least) : uncropped(resize);
  const [height, width] = readSides(readSize(config, 'crop_size', 224, true));
  if (height > least[0] || width > least[1]) throw config.error('a crop_size that is over the size is not supported');
  return { height, width, resize };
}

function readConvNext(config: Config): Geometry {
  const side = readSize(config, 'size', uncroppedSize, false).count('shortest_edge', undefined, maxSize);
  if (side >= uncroppedSize) return stretched([side, side]);
  const kept = config.number('crop_pct', 0.875);
  if (kept < 0.5 || kept > 1) throw config.error(`crop_pct must be from 0.5 to 1, not ${kept}`);
  return { height: side, width: side, resize: byShorterSide(Math.floor(side / kept)) };
}

function readDetr(config: Config): Geometry {
  const limit = maxUncroppedSize;
  const given = readSize(config, 'size', 800, false, limit);
  const longest = config.has('size') ? config.count('max_size', 1333, limit) : 1333;
  const size = typeof config.get('size') === 'object' ? given : given.withDefaults({ longest_edge: longest });
  if (size.has('shortest_edge'))
    return uncropped(withinSides(...readSides(size, ['shortest_edge', 'longest_edge'], limit)));
  if (size.has('max_height')) return uncropped(withinBox(readSides(size, ['max_height', 'max_width'], limit)));
  return stretched(readSides(size, undefined, limit));
}

const halves: Statistics = { means: [0.5, 0.5, 0.5], deviations: [0.5, 0.5, 0.5] };

const clip: Processor = {
  filter: bicubic,
  statistics: { means: [0.48145466, 0.4578275, 0.40821073], deviations: [0.26862954, 0.26130258, 0.27577711] },
  crops: true,
  read: (config) => readCropped(config, false),
};

const processors = new Map<string, Processor>([
  ['Bit', clip],
  ['CLIP', clip],
  ['ConvNext', { filter: bicubic, statistics: halves, read: readConvNext }],
  ['Detr', { filter: bilinear, statistics: imageNet, read: readDetr }],
  ['ViT', { filter: bilinear, statistics: halves, crops: true, read: (config) => readCropped(config, true) }],
]);

/** Newer versions of transformers save the settings inside processor_config.json, and look there first. */
async function findSettings(files: ModelFiles): Promise<Config> {
  const path = await files.findIfReachable('processor_config.json');
  const whole = path === undefined ? undefined : await Config.read(path);
  return whole?.has('image_processor') ? whole.object('image_processor') : files.config('preprocessor_config.json');
}

function readStatistics(config: Config, { means, deviations }: Statistics): Statistics {
  if (!config.isOn('do_normalize', true)) return { means: [0, 0, 0], deviations: [1, 1, 1] };
  return {
    means: readPerChannel(config, 'image_mean', means),
    deviations: readPerChannel(config, 'image_std', deviations),
  };
}

/** `model` is config.json. */
export async function readProcessorConfig(
  files: ModelFiles,
  model: Config,
  network: { readonly processor: string },
): Promise<ProcessorConfig> {
  if (isTimm(network)) return readTimmProcessor(model);
  const config = await findSettings(files);
  if (['AutoImageProcessor', 'AutoFeatureExtractor'].some((task) => config.object('auto_map').has(task))) {
    throw config.error('auto_map is not supported: the image processor has Python code of its own');
  }
  const named = model.string('image_processor_type', network.processor);
  const name = config.string('image_processor_type', config.string('feature_extractor_type', named));
  const processor = processors.get(name.replace(/(?:ImageProcessor|FeatureExtractor)(?:Fast|Pil)?$/, ''));
  if (processor === undefined) {
    const supported = [...processors.keys()].join(', ');
    throw config.error(`the image processor ${describeValue(name)} is not supported, only those of ${supported}`);
  }
  config.checkSettings(processor.crops ? { ...rules, applied: [...rules.applied, 'do_center_crop'] } : rules);
  if (!config.isOn('do_resize', true)) throw config.error('do_resize false is not supported');
  // Without that size, an image is padded to the largest of its batch. Only images of one size share a batch.
  if (config.has('pad_size') && config.isOn('do_pad', processor.read === readDetr))
    throw config.error('do_pad with a pad_size is not supported');
  const factor = config.isOn('do_rescale', true) ? config.nonNegative('rescale_factor', 1 / 255) : 1;
  return {
    ...processor.read(config),
    mode: config.oneOf('resample', [bilinear, bicubic], processor.filter) === bicubic ? 'bicubic' : 'bilinear',
    ...normalization(config, factor, readStatistics(config, processor.statistics)),
  };
}
