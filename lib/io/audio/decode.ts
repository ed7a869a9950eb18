import { types } from 'node:util';
import { describeValue } from '../../support/describe.js';
import { checkSignal } from '../../support/signal.js';
import { checkNumber, checkOptions } from '../../tensor/arguments.js';
import type { Audio, DecodeAudioOptions } from './audio.js';
import { readWithFfmpeg } from './ffmpeg.js';
import { readWav } from './wav.js';

const usualSeconds = 4 * 3600;

export async function decode(bytes: Uint8Array, options?: DecodeAudioOptions): Promise<Audio> {
  const op = 'decodeAudio';
  const { maxSeconds = usualSeconds, signal } = checkOptions(op, options, ['maxSeconds', 'signal']);
  if (!types.isUint8Array(bytes))
    throw new TypeError(`${op}: expected the bytes of a file, not ${describeValue(bytes)}`);
  if (!(checkNumber(op, 'maxSeconds', maxSeconds) > 0))
    throw new RangeError(`${op}: maxSeconds must be above 0, not ${maxSeconds}`);
  checkSignal(op, signal);
  if (bytes.length === 0) throw new Error(`${op}: the file is empty`);
  return (await readWav(op, bytes, maxSeconds, signal)) ?? (await readWithFfmpeg(op, bytes, maxSeconds, signal));
}
