// What preprocessor_config.json says should be done to an image. The defaults are those of transformers.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { describeValue } from '../../support/describe.js';

export interface Geometry {
  /** Of the result. */
  readonly height: number;
  readonly width: number;
  /** The shorter side is resized to this, and the middle is cut out. Without it, the whole image is stretched. */
  readonly shorterSide?: number;
}

export interface ProcessorConfig extends Geometry {
  readonly mode: 'bilinear' | 'bicubic';
  /** For each channel, a byte becomes `byte * scale + shift`. */
  readonly scales: readonly number[];
  readonly shifts: readonly number[];
}

const maxSize = 1024;

/** From this size on, ConvNeXt's processor crops nothing. */
const uncroppedSize = 384;

/** Pillow's numbers for the filters. */
const [bilinear, bicubic] = [2, 3];

const rules: SettingRules = {
  applied: [
    'image_processor_type',
    'feature_extractor_type',
    'auto_map',
    'do_resize',
    'size',
    'default_to_square',
    'crop_pct',
    'resample',
    'do_rescale',
    'rescale_factor',
    'do_normalize',
    'image_mean',
    'image_std',
  ],
  // Every image is made RGB, and the two sizes belong to steps that are refused.
  inert: ['do_convert_rgb', 'crop_size', 'pad_size', 'return_tensors', 'device', 'disable_grouping'],
  refused: {
    do_center_crop: [false],
    do_pad: [false],
    data_format: ['channels_first'],
    input_data_format: [],
  },
};

function readSide(config: Config, name: string, byDefault: number): number {
  if (typeof config.get('size') === 'object') return config.object('size').count(name, undefined, maxSize);
  // This says whether a lone number means both sides or the shorter.
  const isSquare = name !== 'shortest_edge';
  if (config.has('size')) config.oneOf('default_to_square', [isSquare], isSquare);
  return config.count('size', byDefault, maxSize);
}

const processors = new Map<string, { filter: number; read: (config: Config) => Geometry }>([
  [
    'ConvNext',
    {
      filter: bicubic,
      read(config) {
        const side = readSide(config, 'shortest_edge', uncroppedSize);
        if (side >= uncroppedSize) return { height: side, width: side };
        const kept = config.number('crop_pct', 0.875);
        if (kept < 0.5 || kept > 1) throw config.error(`crop_pct must be from 0.5 to 1, not ${kept}`);
        return { height: side, width: side, shorterSide: Math.floor(side / kept) };
      },
    },
  ],
  [
    'ViT',
    {
      filter: bilinear,
      read: (config) => ({ height: readSide(config, 'height', 224), width: readSide(config, 'width', 224) }),
    },
  ],
]);

function readPerChannel(config: Config, key: string): number[] {
  const given = config.get(key) ?? 0.5;
  const values: unknown[] = Array.isArray(given) ? given : [given, given, given];
  if (values.length === 3 && values.every((value): value is number => Number.isFinite(value))) return values;
  throw config.error(`${key} must be a number, or a list of 3`);
}

/** Newer versions of transformers save the settings inside processor_config.json, and look there first. */
async function findSettings(files: ModelFiles): Promise<Config> {
  const path = await files.findIfReachable('processor_config.json');
  const whole = path === undefined ? undefined : await Config.read(path);
  return whole?.has('image_processor') ? whole.object('image_processor') : files.config('preprocessor_config.json');
}

export async function readProcessorConfig(files: ModelFiles, defaultProcessor: string): Promise<ProcessorConfig> {
  const config = await findSettings(files);
  if (['AutoImageProcessor', 'AutoFeatureExtractor'].some((task) => config.object('auto_map').has(task))) {
    throw config.error('auto_map is not supported: the image processor has Python code of its own');
  }
  const name = config.string('image_processor_type', config.string('feature_extractor_type', defaultProcessor));
  const processor = processors.get(name.replace(/(?:ImageProcessor|FeatureExtractor)(?:Fast|Pil)?$/, ''));
  if (processor === undefined) {
    const supported = [...processors.keys()].join(' and ');
    throw config.error(`the image processor ${describeValue(name)} is not supported, only those of ${supported}`);
  }
  config.checkSettings(rules);
  if (!config.isOn('do_resize', true)) throw config.error('do_resize false is not supported');
  const factor = config.isOn('do_rescale', true) ? config.nonNegative('rescale_factor', 1 / 255) : 1;
  const normalizes = config.isOn('do_normalize', true);
  const means = normalizes ? readPerChannel(config, 'image_mean') : [0, 0, 0];
  const deviations = normalizes ? readPerChannel(config, 'image_std') : [1, 1, 1];
  if (deviations.includes(0)) throw config.error('image_std must not be 0');
  return {
    ...processor.read(config),
    mode: config.oneOf('resample', [bilinear, bicubic], processor.filter) === bicubic ? 'bicubic' : 'bilinear',
    scales: deviations.map((deviation) => factor / deviation),
    shifts: deviations.map((deviation, channel) => -means[channel] / deviation),
  };
}
