import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeAudio } from '../../lib/models/index.js';
import { scratchFolder } from '../io/scratch.js';
import { assertRowsClose } from '../models/fixtures.js';
import { speechFile } from './fixtures.js';

const values = [0, 0.5, -0.25, -1, 0.75];

function integer(value: number, bytes: number, isBig = false): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer[value < 0 ? 'writeIntLE' : 'writeUIntLE'](value, 0, bytes);
  return isBig ? buffer.reverse() : buffer;
}

function chunk(name: string, body: Buffer, { size = body.length, pads = true, isBig = false } = {}): Buffer {
  return Buffer.concat([Buffer.from(name), integer(size, 4, isBig), body, Buffer.alloc(pads ? body.length % 2 : 0)]);
}

function format(
  tag: number,
  width: number,
  { channels = 1, bits = 8 * width, extensible = false, isBig = false } = {},
) {
  const fields = [extensible ? 0xfffe : tag, channels, 8000, 8000 * channels * width, channels * width, bits];
  const usual = fields.map((value, at) => integer(value, at === 2 || at === 3 ? 4 : 2, isBig));
  const more = [integer(22, 2), integer(bits, 2), integer(3, 4), integer(tag, 4), Buffer.alloc(12)];
  return chunk('fmt ', Buffer.concat(extensible ? [...usual, ...more] : usual), { isBig });
}

const wav = (chunks: Buffer[], name = 'RIFF', size?: number) =>
  chunk(name, Buffer.concat([Buffer.from('WAVE'), ...chunks]), { size, pads: false, isBig: name === 'RIFX' });
const pcm = (width: number, isBig = false, numbers = values) =>
  Buffer.concat(numbers.map((value) => integer(value * 2 ** (8 * width - 1) + (width === 1 ? 128 : 0), width, isBig)));
const data = (body: Buffer) => chunk('data', body);

const [short, odd] = [format(1, 2), Buffer.from('odd')];
const stereo = values.flatMap((value) => (value === -1 ? [-1, -1] : [value - 0.125, value + 0.125]));
const sizes = Buffer.concat([Buffer.alloc(8), integer(10, 6), Buffer.alloc(14)]);

const files: Record<string, Buffer> = {
  ...Object.fromEntries([1, 2, 3, 4].map((width) => [`${8 * width} bits`, wav([format(1, width), data(pcm(width))])])),
  float32: wav([format(3, 4), data(Buffer.from(Float32Array.from(values).buffer))]),
  'extensible float64': wav([format(3, 8, { extensible: true }), data(Buffer.from(Float64Array.from(values).buffer))]),
  '24 bits in 32': wav([format(1, 4, { bits: 24, extensible: true }), data(pcm(4))]),
  'two channels': wav([format(1, 3, { channels: 2 }), data(pcm(3, false, stereo))]),
  'odd chunks': wav([chunk('JUNK', odd), short, chunk('LIST', odd, { pads: false }), data(pcm(2)), chunk('id3 ', odd)]),
  'data first': wav([data(pcm(1)), format(1, 1)]),
  'streamed sizes of 0': wav([short, chunk('data', pcm(2), { size: 0 })], 'RIFF', 36),
  'streamed largest sizes': wav(
    [short, chunk('data', pcm(2), { size: 2 ** 32 - 1 }), Buffer.of(1)],
    'RIFF',
    2 ** 32 - 1,
  ),
  RF64: wav([chunk('ds64', sizes), short, chunk('data', pcm(2), { size: 2 ** 32 - 1 }), chunk('LIST', odd)], 'RF64'),
  RIFX: wav([format(1, 3, { isBig: true }), chunk('data', pcm(3, true), { isBig: true })], 'RIFX'),
};

describe('decodeAudio', () => {
  for (const [name, bytes] of Object.entries(files)) {
    it(`reads WAV with ${name}`, async () =>
      assert.deepEqual(await decodeAudio(bytes), { samples: Float32Array.from(values), sampleRate: 8000 }));
  }

  it("reads the telephone's A-law and mu-law", async () => {
    const read = async (tag: number, ...bytes: number[]) =>
      Array.from(
        (await decodeAudio(wav([format(tag, 1), data(Buffer.of(...bytes))]))).samples,
        (each) => each * 2 ** 15,
      );
    assert.deepEqual(await read(6, 0xd5, 0x55, 0xaa, 0x2a), [8, -8, 32256, -32256]);
    assert.deepEqual(await read(7, 0xff, 0xfe, 0x80, 0x00), [0, 8, 32124, -32124]);
  });

  it('names what is wrong with a file', async () => {
    await assert.rejects(decodeAudio(wav([short])), /has no data chunk/);
    await assert.rejects(decodeAudio(wav([format(1, 2, { channels: 0 }), data(odd)])), /has 0 channels/);
    await assert.rejects(decodeAudio(readFileSync(speechFile), { maxSeconds: 1 }), /over the limit of 1 seconds/);
    await assert.rejects(decodeAudio('a.wav' as never), /expected the bytes of a file/);
    for (let length = 12; length < 44; length++)
      await assert.rejects(decodeAudio(files['16 bits'].subarray(0, length)), /decodeAudio: the WAV file/);
  });

  it('says that other formats need ffmpeg', async () => {
    const { PATH } = process.env;
    process.env.PATH = scratchFolder();
    const decoding = decodeAudio(Buffer.from('fLaC')).finally(() => (process.env.PATH = PATH));
    await assert.rejects(decoding, /need ffmpeg, which is not on the PATH/);
  });

  it('has ffmpeg read other formats, and open nothing else', async function () {
    if (spawnSync('ffmpeg', ['-version']).status !== 0) this.skip();
    const folder = scratchFolder();
    const convert = (name: string, ...options: string[]) => {
      execFileSync('ffmpeg', ['-v', 'error', '-i', speechFile, '-ar', '16000', ...options, join(folder, name)]);
      return readFileSync(join(folder, name));
    };
    const { samples } = await decodeAudio(convert('plain.wav'));
    // The index of an MP4 file is at its end.
    for (const bytes of [convert('sound.flac'), convert('sound.m4a', '-c:a', 'alac')]) {
      const found = await decodeAudio(bytes);
      assert.equal(found.sampleRate, 16000);
      assertRowsClose([found.samples], samples);
      await assert.rejects(decodeAudio(bytes, { maxSeconds: 1 }), /over the limit/);
    }
    const playlist = `ffconcat version 1.0\nfile 'file:${join(folder, 'sound.flac')}'\n`;
    for (const text of [playlist, 'no sound'])
      await assert.rejects(decodeAudio(Buffer.from(text)), /ffmpeg cannot read/);
  });
});
