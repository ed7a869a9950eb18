// WAV files, as recorders and pipes write them: RIFF, its big-endian twin RIFX, and RF64.
import { setImmediate } from 'node:timers/promises';
import { tooLong } from './audio.js';
import type { Audio } from './audio.js';

type ReadSample = (view: DataView, at: number, isLittle: boolean) => number;

function fromALaw(byte: number): number {
  const code = byte ^ 0x55;
  const [exponent, step] = [(code >> 4) & 7, ((code & 15) << 4) + 8];
  const size = exponent === 0 ? step : (step + 0x100) << (exponent - 1);
  return code & 0x80 ? size : -size;
}

function fromMuLaw(byte: number): number {
  const code = ~byte;
  const size = ((((code & 15) << 3) + 0x84) << ((code >> 4) & 7)) - 0x84;
  return code & 0x80 ? -size : size;
}

/** By the format's tag and the bytes of a sample. One with fewer bits than that has them at the top. */
const readers: Readonly<Record<string, ReadSample | undefined>> = {
  '1 1': (view, at) => (view.getUint8(at) - 128) / 128,
  '1 2': (view, at, isLittle) => view.getInt16(at, isLittle) / 2 ** 15,
  '1 3': (view, at, isLittle) =>
    (view.getInt16(isLittle ? at + 1 : at, isLittle) * 256 + view.getUint8(isLittle ? at : at + 2)) / 2 ** 23,
  '1 4': (view, at, isLittle) => view.getInt32(at, isLittle) / 2 ** 31,
  '3 4': (view, at, isLittle) => view.getFloat32(at, isLittle),
  '3 8': (view, at, isLittle) => view.getFloat64(at, isLittle),
  '6 1': (view, at) => fromALaw(view.getUint8(at)) / 2 ** 15,
  '7 1': (view, at) => fromMuLaw(view.getUint8(at)) / 2 ** 15,
};

/** Its real tag is the start of a GUID. */
const extensible = 0xfffe;

const maxChunks = 1 << 16;

/** The event loop has a turn after so many. */
const samplesPerTurn = 1 << 17;

const nameAt = (bytes: Uint8Array, at: number): string => String.fromCharCode(...bytes.subarray(at, at + 4));

/** The first `fmt ` and `data`. A writer that could not seek back has left a size of 0, or one past the end. */
function findChunks(op: string, bytes: Uint8Array, isLittle: boolean): [format: DataView, data: DataView] {
  const viewOf = (at: number, size: number): DataView =>
    new DataView(bytes.buffer, bytes.byteOffset + at, Math.min(size, bytes.length - at));
  const file = viewOf(0, bytes.length);
  const isFinished = file.getUint32(4, isLittle) + 8 === bytes.length;
  const chunks = new Map<string, DataView>();
  for (let at = 12, count = 0; at + 8 <= bytes.length && count < maxChunks; count++) {
    const name = nameAt(bytes, at);
    let size = file.getUint32(at + 4, isLittle);
    if (name === 'data') {
      const sizes = chunks.get('ds64');
      if (sizes !== undefined && sizes.byteLength >= 16) size = Number(sizes.getBigUint64(8, true));
      if (size === 0 && !isFinished) size = Infinity;
    }
    if (!chunks.has(name)) chunks.set(name, viewOf(at + 8, size));
    const [format, data] = [chunks.get('fmt '), chunks.get('data')];
    if (format !== undefined && data !== undefined) return [format, data];
    at += 8 + size;
    // A chunk of odd size has a zero after it, which some writers leave out.
    if (size % 2 === 1 && bytes[at] < 0x20) at++;
  }
  throw new Error(`${op}: the WAV file has no ${chunks.has('fmt ') ? 'data' : 'fmt'} chunk`);
}

/** The mean of its channels, or nothing if it is no WAV file or is compressed. */
export async function readWav(
  op: string,
  bytes: Uint8Array,
  maxSeconds: number,
  signal: AbortSignal | undefined,
): Promise<Audio | undefined> {
  const kind = nameAt(bytes, 0);
  if (!['RIFF', 'RIFX', 'RF64', 'BW64'].includes(kind) || nameAt(bytes, 8) !== 'WAVE') return undefined;
  const isLittle = kind !== 'RIFX';
  const [format, data] = findChunks(op, bytes, isLittle);
  if (format.byteLength < 16) throw new Error(`${op}: the WAV file's fmt chunk is cut short`);
  const [stated, channels, frameBytes] = [0, 2, 12].map((at) => format.getUint16(at, isLittle));
  const sampleRate = format.getUint32(4, isLittle);
  if (channels === 0 || sampleRate === 0)
    throw new Error(`${op}: the WAV file has ${channels} channels of ${sampleRate} samples a second`);
  const tag = stated === extensible && format.byteLength >= 40 ? format.getUint32(24, isLittle) : stated;
  const width = frameBytes / channels;
  const read = readers[`${tag} ${width}`];
  // Where the two sizes disagree, the header is wrong.
  if (read === undefined || format.getUint16(14, isLittle) > 8 * width) return undefined;

  const length = Math.floor(data.byteLength / frameBytes);
  if (length > maxSeconds * sampleRate) throw tooLong(op, maxSeconds);
  const samples = new Float32Array(length);
  const stride = Math.ceil(samplesPerTurn / channels);
  for (let start = 0; start < length; start += stride) {
    for (let frame = start; frame < Math.min(start + stride, length); frame++) {
      let sum = 0;
      for (let channel = 0; channel < channels; channel++)
        sum += read(data, frame * frameBytes + channel * width, isLittle);
      samples[frame] = sum / channels;
    }
    await setImmediate();
    signal?.throwIfAborted();
  }
  return { samples, sampleRate };
}
