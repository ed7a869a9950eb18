/** Sound in one channel. */
export interface Audio {
  /** From -1 to 1. */
  samples: Float32Array;
  /** How many of them make a second. */
  sampleRate: number;
}

export interface DecodeAudioOptions {
  /** Longer sound is refused, since a small file can hold days of it. The default is 14,400, which is four hours. */
  maxSeconds?: number;
  signal?: AbortSignal;
}

export function tooLong(op: string, maxSeconds: number): RangeError {
  return new RangeError(`${op}: the sound is over the limit of ${maxSeconds} seconds`);
}
