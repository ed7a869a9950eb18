// Whisper's features: the logarithm of the power in each band of the mel scale, for each frame of the sound.
import { compile } from '../../capture/index.js';
import type { Compiled } from '../../capture/index.js';
import { hannWindow, tensor } from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { FeatureConfig } from './feature-config.js';
import type { Resampled } from './resample.js';

/** In hertz, whatever the sample rate. */
const highestFrequency = 8000;

/** Slaney's scale is linear up to 1000 Hz, which is 15 mels, and logarithmic from there. */
const [knee, kneeMels, logStep] = [1000, 15, Math.log(6.4) / 27];

const toHertz = (mels: number): number =>
  mels < kneeMels ? (mels * knee) / kneeMels : knee * Math.exp(logStep * (mels - kneeMels));

/** What is more than so many powers of ten below the loudest is raised to that. */
const dynamicRange = 8;

/** Triangles of equal area, [bands, bins]. */
function melFilters({ sampleRate, frameLength, bands }: FeatureConfig, device: Device): Tensor {
  const bins = frameLength / 2 + 1;
  const highest = kneeMels + Math.log(highestFrequency / knee) / logStep;
  const corners = Array.from({ length: bands + 2 }, (_, at) => toHertz((highest * at) / (bands + 1)));
  const weights = Float32Array.from({ length: bands * bins }, (_, at) => {
    const [low, middle, high] = corners.slice(Math.floor(at / bins));
    const frequency = ((at % bins) * Math.floor(sampleRate / 2)) / (bins - 1);
    const height = Math.min((frequency - low) / (middle - low), (high - frequency) / (high - middle));
    return (Math.max(height, 0) * 2) / (high - low);
  });
  return tensor(weights, { shape: [bands, bins], device });
}

/** Of all of a sound. */
export class Spectrogram {
  constructor(
    private readonly config: FeatureConfig,
    /** A window's length each, [bands, frames], before they are scaled. */
    private readonly parts: readonly Float32Array[],
    readonly frames: number,
    private readonly peak: number,
  ) {}

  /** The encoder's input from a frame on, [bands, frames]. It has zeros past the end. */
  windowAt(start: number): Float32Array {
    const { bands, frames } = this.config;
    const window = new Float32Array(bands * frames);
    const [length, floor] = [Math.min(frames, this.frames - start), this.peak - dynamicRange];
    for (let done = 0; done < length;) {
      const [part, offset] = [this.parts[Math.floor((start + done) / frames)], (start + done) % frames];
      const count = Math.min(length - done, frames - offset);
      for (let row = 0; row < window.length; row += frames)
        for (let at = 0; at < count; at++) window[row + done + at] = (Math.max(part[row + offset + at], floor) + 4) / 4;
      done += count;
    }
    return window;
  }
}

/** It takes a sound a window at a time, so one compiled function serves all lengths, and other work runs in between. */
export class LogMel {
  readonly compiled: Compiled<(samples: Tensor) => Tensor>;

  constructor(
    readonly config: FeatureConfig,
    private readonly device: Device,
  ) {
    const { frameLength, hopLength } = config;
    const [filters, window] = [melFilters(config, device), hannWindow(frameLength, { device })];
    const transform = (samples: Tensor): Tensor => {
      const power = samples.stft(frameLength, { hopLength, window, center: false }).square().sum(-1);
      return filters.matmul(power).clamp({ min: 1e-10 }).log10();
    };
    this.compiled = compile(transform, { pure: true });
  }

  /** The samples under the frames of one window. */
  createBuffer(): Float32Array {
    const { frames, frameLength, hopLength } = this.config;
    return new Float32Array((frames - 1) * hopLength + frameLength);
  }

  async transform(buffer: Float32Array): Promise<Float32Array> {
    const samples = tensor(buffer, { device: this.device });
    const powers = this.compiled(samples);
    const values = await powers.data('float32');
    for (const each of [samples, powers]) each.dispose();
    return values;
  }

  async of(op: string, sound: Resampled, signal: AbortSignal): Promise<Spectrogram> {
    const { frames, frameLength, hopLength, padding } = this.config;
    const length = Math.max(sound.length, frames * hopLength);
    const [total, buffer] = [Math.floor(length / hopLength), this.createBuffer()];
    const parts: Float32Array[] = [];
    let peak = -Infinity;
    for (let first = 0; first < total; first += frames) {
      // A frame has its sample in the middle, and sees the sound mirrored beyond its ends.
      const start = first * hopLength - frameLength / 2;
      const [low, high] = [Math.max(0, -start), length - start];
      await sound.read(buffer.fill(padding).subarray(low), start + low, signal);
      for (let at = 0; at < low; at++) buffer[at] = buffer[2 * low - at];
      for (let at = high; at < Math.min(buffer.length, high + frameLength / 2); at++)
        buffer[at] = buffer[2 * high - 2 - at] ?? 0;
      const part = await this.transform(buffer);
      signal.throwIfAborted();
      const count = Math.min(frames, total - first);
      for (let row = 0; row < part.length; row += frames)
        for (let at = row; at < row + count; at++) peak = Math.max(peak, part[at]);
      if (!Number.isFinite(peak)) throw new RangeError(`${op}: the samples must be finite, and from about -1 to 1`);
      parts.push(part);
    }
    return new Spectrogram(this.config, parts, total, peak);
  }
}
