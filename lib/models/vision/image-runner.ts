// Each image is preprocessed alone, since their sizes differ. The results then share a forward pass.
import { compile } from '../../capture/index.js';
import type { Compiled, CompileStats } from '../../capture/index.js';
import { precompile } from '../../capture/precompile.js';
import { untilAborted } from '../../io/signal.js';
import { Scheduler } from '../../serving/scheduler.js';
import type { Steps } from '../../support/steps.js';
import { cat } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { Runner } from '../runner.js';
import type { ModelStats, RunnerSettings } from '../runner.js';
import type { ImageProcessor } from './processor.js';

/** As in the usual vision transformer. */
const pixelsPerToken = 16 * 16;

/**
 * Only the batch's size changes, so only it becomes a symbol. A lone image gets a variant of its own, and two more
 * sizes leave one for all others, whatever ran before.
 */
const warmupBatches = [1, 2, 3];

export class ImageRunner extends Runner<Tensor, Tensor, Float32Array> {
  protected readonly scheduler: Scheduler<Tensor, Tensor, Float32Array>;
  private readonly forward: Compiled<(pixels: Tensor) => Tensor>;
  private readonly maxBatch: number;

  constructor(
    private readonly processor: ImageProcessor,
    forward: (pixels: Tensor) => Tensor,
    { maxBatchTokens, maxQueue }: RunnerSettings,
  ) {
    const op = 'classify';
    super({ op, name: 'classifier' });
    const { height, width } = processor.config;
    this.maxBatch = Math.max(1, Math.floor(maxBatchTokens / Math.ceil((height * width) / pixelsPerToken)));
    this.forward = compile(forward, { pure: true });
    this.scheduler = new Scheduler({
      op,
      capacity: this.maxBatch,
      maxQueue,
      prepare: (image) => this.prepare(image),
      sizeOf: () => 1,
      joins: () => true,
      run: (images) => this.runBatch(images),
    });
  }

  async warmup(signal: AbortSignal | undefined): Promise<void> {
    this.checkUsable('warmup', signal);
    const blanksFor = (length: number): Tensor[] => Array.from({ length }, () => this.processor.processBlank());
    const lengths = warmupBatches.filter((length) => length <= this.maxBatch);
    for (const length of lengths) {
      const pixels = cat(blanksFor(length));
      precompile(() => this.forward(pixels));
    }
    await untilAborted(Promise.all([this.processor.compiled.ready(), this.forward.ready()]), signal);
    // This prepares the weights, and checks each batch against the complete guards.
    for (const length of lengths) {
      this.checkUsable('warmup', signal);
      await untilAborted(this.runBatch(blanksFor(length)), signal);
    }
    await untilAborted(this.forward.ready(), signal);
  }

  stats(): ModelStats {
    const [totals, preprocessing] = [this.forward.stats(), this.processor.compiled.stats()];
    const sums = Object.entries(totals).map(([key, total]) => [key, total + preprocessing[key as keyof CompileStats]]);
    return { ...(Object.fromEntries(sums) as CompileStats), calls: totals.calls, ...this.scheduler.stats() };
  }

  private *prepare(image: Tensor): Steps<Tensor> {
    const pixels = this.processor.process(image);
    image.dispose();
    yield;
    return pixels;
  }

  private async runBatch(images: readonly Tensor[]): Promise<Float32Array[]> {
    const scores = await this.forward(cat(images)).data('float32');
    const width = scores.length / images.length;
    return images.map((_, at) => scores.subarray(at * width, (at + 1) * width));
  }
}
