import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { codeOf } from '../../support/describe.js';
import { tooLong } from './audio.js';
import type { Audio } from './audio.js';

/** What speech models take, and what transformers asks of ffmpeg. */
const sampleRate = 16000;

/**
 * `cache:` lets it seek in a pipe, as an MP4 file with its index at the end needs. With no other protocol, a playlist
 * cannot make it open a file or an address.
 */
const command = [
  ['-v', 'error', '-protocol_whitelist', 'cache,pipe', '-read_ahead_limit', '-1', '-i', 'cache:pipe:0'],
  ['-vn', '-ac', '1', '-ar', String(sampleRate), '-f', 'f32le', 'pipe:1'],
].flat();

const maxMessageLength = 500;

export async function readWithFfmpeg(
  op: string,
  bytes: Uint8Array,
  maxSeconds: number,
  signal: AbortSignal | undefined,
): Promise<Audio> {
  const child = spawn('ffmpeg', command, { signal, killSignal: 'SIGKILL', windowsHide: true });
  const pieces: Buffer[] = [];
  let [size, message] = [0, ''];
  const isTooLong = (): boolean => size > maxSeconds * sampleRate * Float32Array.BYTES_PER_ELEMENT;
  child.stdout.on('data', (piece: Buffer) => {
    size += piece.length;
    if (isTooLong()) child.kill('SIGKILL');
    else pieces.push(piece);
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => (message = (message + text).slice(-maxMessageLength)));
  // It stops reading once it knows that it cannot use the rest.
  child.stdin.on('error', () => {}).end(bytes);
  const [status] = (await once(child, 'close').catch((cause: unknown) => {
    signal?.throwIfAborted();
    if (codeOf(cause) !== 'ENOENT') throw cause;
    throw new Error(`${op}: this is not plain WAV, and other formats need ffmpeg, which is not on the PATH`, { cause });
  })) as [number | null];
  if (isTooLong()) throw tooLong(op, maxSeconds);
  if (status !== 0) throw new Error(`${op}: ffmpeg cannot read it as sound: ${message.trim().split('\n').at(-1)}`);

  const whole = new Uint8Array(size);
  let at = 0;
  for (const [index, piece] of pieces.entries()) {
    whole.set(piece, at);
    at += piece.length;
    if (index % 64 === 63) await setImmediate();
  }
  return { samples: new Float32Array(whole.buffer, 0, Math.floor(size / Float32Array.BYTES_PER_ELEMENT)), sampleRate };
}
