// A log-mel spectrogram, scaled as Whisper's is.
import { hannWindow, nn, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

export class LogMel extends nn.Module {
  readonly filters = zeros([10, 51]);

  forward(samples: Tensor) {
    const spectrum = samples.stft(100, { hopLength: 40, window: hannWindow(100) });
    const power = spectrum.square().sum(-1).slice(1, 0, -1);
    const logs = this.filters.matmul(power).clamp({ min: 1e-10 }).log10();
    return [logs.maximum(logs.amax().sub(2)).add(4).div(4)];
  }
}
