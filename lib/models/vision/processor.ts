// From an image's bytes to a model's input, in one graph for every size and number of channels.
import { compile } from '../../capture/index.js';
import type { Compiled } from '../../capture/index.js';
import { interpolate, tensor, zeros } from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { Size } from './geometry.js';
import type { ProcessorConfig } from './processor-config.js';

/** What to keep of the resized image, as int32 indices. As data, they are no reason for another variant. */
interface Selection {
  readonly rows: Tensor;
  readonly columns: Tensor;
  readonly channels: Tensor;
}

export class ImageProcessor {
  readonly compiled: Compiled<(image: Tensor, size: readonly number[], kept: Selection) => Tensor>;
  private started = false;

  constructor(
    readonly config: ProcessorConfig,
    private readonly device: Device,
  ) {
    const [scales, shifts] = [config.scales, config.shifts].map((values) => tensor([...values], { device }));
    this.compiled = compile(
      (image: Tensor, size: readonly number[], { rows, columns, channels }: Selection) => {
        // Bytes are resized as bytes, since the model was trained with that rounding.
        const resized = interpolate(image.unsqueeze(0).permute([0, 3, 1, 2]), {
          size,
          mode: config.mode,
          antialias: true,
        });
        const kept = resized
          .permute([0, 2, 3, 1])
          .indexSelect(1, rows)
          .indexSelect(2, columns)
          .indexSelect(3, channels);
        return kept.mul(scales).add(shifts).permute([0, 3, 1, 2]);
      },
      { dynamic: true },
    );
  }

  /** From uint8 [height, width, channels] to float32 [1, 3, height, width]. */
  process(image: Tensor): Tensor {
    if (!this.started) this.processBlank();
    const { height, width, varies, resize } = this.config;
    const size = resize([image.size(0), image.size(1)]);
    return this.run(image, size, varies ? size : [height, width]);
  }

  /** The first call is this one. `compile` may tie equal sizes, so it has none that a real image need not have. */
  processBlank(): Tensor {
    this.started = true;
    const { height, width, varies } = this.config;
    const side = Math.max(height, width) + 5;
    const blank = zeros([side, 2 * side, 4], { dtype: 'uint8', device: this.device });
    return this.run(blank, [side + 1, side + 2], [varies && height === width ? height + 1 : height, width]);
  }

  /** Resizes the image, and keeps so much of its middle. */
  private run(image: Tensor, size: Size, kept: Size): Tensor {
    const { roundMargin = Math.floor } = this.config;
    const indices = (values: Int32Array): Tensor => tensor(values, { device: this.device });
    const [rows, columns] = kept.map((length, axis) => {
      const margin = roundMargin((size[axis] - length) / 2);
      return indices(Int32Array.from({ length }, (_, index) => margin + index));
    });
    const channels = indices(image.size(2) < 3 ? Int32Array.of(0, 0, 0) : Int32Array.of(0, 1, 2));
    return this.compiled(image, size, { rows, columns, channels });
  }
}
