import { compile } from '../../capture/index.js';
import type { Compiled, CompileStats } from '../../capture/index.js';
import { precompile } from '../../capture/precompile.js';
import { cat, tensor } from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { AudioEncoder, EncoderDecoder } from '../blocks/encoder-decoder.js';
import type { Source, SourceReader } from '../decoders/source.js';
import { sumStats } from '../runner.js';
import type { LogMel } from './log-mel.js';

export interface AudioWindow extends Source {
  /** [bands, frames] */
  readonly features: Float32Array;
}

/** A speech model's encoder. One window is work enough for all threads, so they are not batched. */
export class WindowReader implements SourceReader<AudioWindow> {
  readonly positions: number;
  private readonly shape: readonly number[];
  private readonly forward: Compiled<(features: Tensor) => Tensor>;

  constructor(
    model: EncoderDecoder<AudioEncoder>,
    private readonly logMel: LogMel,
    private readonly device: Device,
  ) {
    const { encoder } = model;
    this.positions = encoder.positions;
    this.shape = [1, encoder.bands, encoder.frames];
    this.forward = compile((features: Tensor) => model.remember(encoder.forward(features).squeeze(0)), { pure: true });
  }

  get blank(): AudioWindow {
    return { length: this.positions, features: new Float32Array(this.shape[1] * this.shape[2]) };
  }

  read(windows: readonly AudioWindow[]): Tensor {
    const { shape, device } = this;
    const memories = windows.map(({ features }) => this.forward(tensor(features, { shape, device })));
    return memories.length === 1 ? memories[0] : cat(memories, 1);
  }

  *warmup(): Iterable<Promise<unknown>> {
    const { logMel } = this;
    precompile(() => this.read([this.blank]));
    yield logMel.transform(logMel.createBuffer());
    yield Promise.all([this.forward.ready(), logMel.compiled.ready()]);
    yield logMel.transform(logMel.createBuffer());
  }

  stats(): CompileStats {
    return sumStats(this.forward.stats(), this.logMel.compiled.stats());
  }
}
