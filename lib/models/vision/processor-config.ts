// What preprocessor_config.json says should be done to an image. The defaults are those of transformers.
import type { Config } from '../../io/json.js';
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

function readSide(config: Config, name: string, byDefault: number): number {
  return typeof config.get('size') === 'object'
    ? config.object('size').count(name, undefined, maxSize)
    : config.count('size', byDefault, maxSize);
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

export function readProcessorConfig(config: Config, defaultProcessor: string): ProcessorConfig {
  const name = config.string('image_processor_type', config.string('feature_extractor_type', defaultProcessor));
  const processor = processors.get(name.replace(/(?:ImageProcessor|FeatureExtractor)(?:Fast|Pil)?$/, ''));
  if (processor === undefined) {
    const supported = [...processors.keys()].join(' and ');
    throw config.error(`the image processor ${describeValue(name)} is not supported, only those of ${supported}`);
  }
  config.oneOf('do_resize', [true], true);
  config.oneOf('do_center_crop', [false], false);
  config.oneOf('do_pad', [false], false);
  const factor = config.flag('do_rescale', true) ? config.number('rescale_factor', 1 / 255) : 1;
  const normalizes = config.flag('do_normalize', true);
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
