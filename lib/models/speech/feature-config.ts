// What preprocessor_config.json says of how sound becomes a spectrogram. The defaults are those of transformers.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import type { AudioEncoder } from '../blocks/encoder-decoder.js';

export interface FeatureConfig {
  readonly sampleRate: number;
  /** In samples: of a frame, and from one frame to the next. */
  readonly frameLength: number;
  readonly hopLength: number;
  /** Of one window, which is what the encoder takes. */
  readonly frames: number;
  readonly bands: number;
  /** The sample that fills up sound that is shorter than a window. */
  readonly padding: number;
}

export const sampleRates = { least: 1000, most: 768_000 };

const rules: SettingRules = {
  applied: ['sampling_rate', 'n_fft', 'hop_length', 'chunk_length', 'feature_size', 'padding_value'],
  // transformers works these out again, or takes them only from a call.
  inert: ['mel_filters', 'n_samples', 'nb_max_frames', 'return_attention_mask', 'do_normalize', 'processor_class'],
  refused: {
    feature_extractor_type: ['WhisperFeatureExtractor'],
    dither: [0],
    padding_side: ['right'],
    auto_map: [{}],
  },
};

/** Newer versions of transformers save the settings inside processor_config.json, and look there first. */
async function findSettings(files: ModelFiles): Promise<Config> {
  const path = await files.findIfReachable('processor_config.json');
  const whole = path === undefined ? undefined : await Config.read(path);
  const key = ['feature_extractor', 'audio_processor'].find((name) => whole?.has(name));
  return whole !== undefined && key !== undefined ? whole.object(key) : await files.config('preprocessor_config.json');
}

export async function readFeatureConfig(files: ModelFiles, encoder: AudioEncoder): Promise<FeatureConfig> {
  const config = await findSettings(files);
  config.checkSettings(rules);
  const sampleRate = config.count('sampling_rate', 16000, sampleRates.most);
  const [frameLength, bands] = [config.count('n_fft', 400, 1 << 14), config.count('feature_size', 80)];
  const hopLength = config.count('hop_length', 160, frameLength);
  const frames = (config.count('chunk_length', 30, 600) * sampleRate) / hopLength;
  if (frameLength % 2 === 1 || frameLength > frames * hopLength)
    throw config.error(`n_fft must be even and no longer than a chunk, not ${frameLength}`);
  if (frames !== encoder.frames || bands !== encoder.bands) {
    throw config.error(
      `it gives ${frames} frames of ${bands} bands, and the model takes ${encoder.frames} of ${encoder.bands}`,
    );
  }
  return { sampleRate, frameLength, hopLength, frames, bands, padding: config.number('padding_value', 0) };
}
