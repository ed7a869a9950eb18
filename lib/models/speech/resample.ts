// torchaudio's `resample` with its defaults, which transformers' pipeline calls: a sinc under a Hann window.
import { setImmediate } from 'node:timers/promises';

/** The filter reaches so many zeros of the sinc to each side, and cuts at this share of the lower Nyquist frequency. */
const [zeroCrossings, rolloff] = [6, 0.99];

/** The event loop has a turn after about so many products. A weight that is worked out counts as many. */
const [workPerTurn, workPerWeight] = [1 << 20, 32];

const greatestDivisor = (first: number, second: number): number =>
  second === 0 ? first : greatestDivisor(second, first % second);

/** Sound at another rate, of which any part can be had without the rest. */
export class Resampled {
  readonly length: number;
  /** `from` samples last as long as `to` new ones. */
  private readonly from: number;
  private readonly to: number;
  private readonly cutoff: number;
  /** In old samples, to each side. */
  private readonly reach: number;
  /** For each place between two old samples. */
  private readonly filters = new Map<number, Float32Array>();

  constructor(
    private readonly samples: Float32Array,
    oldRate: number,
    newRate: number,
  ) {
    const divisor = greatestDivisor(oldRate, newRate);
    [this.from, this.to] = [oldRate / divisor, newRate / divisor];
    this.length = Math.ceil((samples.length * this.to) / this.from);
    this.cutoff = (Math.min(this.from, this.to) * rolloff) / this.from;
    this.reach = Math.ceil(zeroCrossings / this.cutoff);
  }

  /** Fills `target` with the new samples from `start` on, as far as there are any. */
  async read(target: Float32Array, start: number, signal: AbortSignal): Promise<void> {
    const end = Math.min(start + target.length, this.length);
    if (this.from === this.to) return target.set(this.samples.subarray(start, end));
    for (let at = start; at < end; signal.throwIfAborted()) {
      at = this.readSome(target, start, at, end);
      await setImmediate();
    }
  }

  /** Returns where it stopped. */
  private readSome(target: Float32Array, start: number, first: number, end: number): number {
    const { samples, from, to, reach, filters } = this;
    let at = first;
    for (let work = 0; at < end && work < workPerTurn; at++) {
      const before = Math.floor((at * from) / to);
      const [phase, lowest] = [at * from - before * to, before - reach];
      let filter = filters.get(phase);
      if (filter === undefined) {
        filters.set(phase, (filter = this.filterAt(phase / to)));
        work += workPerWeight * filter.length;
      }
      const taps = Math.min(filter.length, samples.length - lowest);
      let sum = 0;
      for (let tap = Math.max(0, -lowest); tap < taps; tap++) sum += filter[tap] * samples[lowest + tap];
      target[at - start] = sum;
      work += filter.length;
    }
    return at;
  }

  private filterAt(offset: number): Float32Array {
    const { cutoff, reach } = this;
    return Float32Array.from({ length: 2 * reach + 2 }, (_, tap) => {
      const angle = Math.PI * (tap - reach - offset) * cutoff;
      if (Math.abs(angle) >= Math.PI * zeroCrossings) return 0;
      return (angle === 0 ? 1 : Math.sin(angle) / angle) * Math.cos(angle / (2 * zeroCrossings)) ** 2 * cutoff;
    });
  }
}
