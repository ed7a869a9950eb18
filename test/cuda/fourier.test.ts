import { hannWindow } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesAtAllSizes } from './agreement.js';

describe('Fourier transforms on a GPU', () => {
  it('agree with the CPU at lengths with small factors and with large ones', () => {
    const transforms = (x: Tensor) => [x.rfft(), x.rfft().fft({ dim: 0 }).ifft(), x.rfft().irfft()];
    agreesAtAllSizes(transforms, [[[3, 400]], [[2, 74]], [[37, 31]], [[2, 131]]]);
  });

  it('agree with it on frames', () => {
    const frames = (x: Tensor, window: Tensor) => x.stft(40, { hopLength: 16, window });
    agreesAtAllSizes(frames, [
      [[2, 100], hannWindow(40)],
      [[3, 57], hannWindow(40)],
    ]);
  });
});
