import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { readLines } from '../../lib/cli/lines.js';

async function linesOf(bytes: Buffer, chunkBytes = 65536): Promise<string[]> {
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, index) =>
    bytes.subarray(index * chunkBytes, (index + 1) * chunkBytes),
  );
  const lines: string[] = [];
  for await (const group of readLines('texts.txt', Readable.from(chunks))) lines.push(...group);
  return lines;
}

const encoders: ((text: string) => Buffer)[] = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\ufeff${text}`),
  (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
];

describe('reading lines', () => {
  it('gives the same lines for any encoding, line ending and chunking', async () => {
    const property = fc.asyncProperty(
      fc.array(fc.constantFrom('', ' ', 'a', 'café', '天气', '🍕'), { minLength: 1 }),
      fc.constantFrom(...encoders),
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.boolean(),
      fc.integer({ min: 1, max: 9 }),
      async (lines, encode, ending, endsLast, chunkBytes) => {
        const text = lines.join(ending) + (endsLast || lines.at(-1) === '' ? ending : '');
        assert.deepEqual(await linesOf(encode(text), chunkBytes), lines);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('finds no line in an empty file', async () => {
    for (const encode of encoders) assert.deepEqual(await linesOf(encode('')), []);
  });

  it('refuses other encodings instead of guessing', async () => {
    for (const bytes of [Buffer.from('café\n', 'latin1'), Buffer.from('cafe\n', 'utf16le'), Buffer.of(0x61, 0xc3)]) {
      await assert.rejects(linesOf(bytes), /texts.txt: .*is not text in UTF-8/);
    }
  });

  it('refuses a line that never ends', () => assert.rejects(linesOf(Buffer.alloc(17 << 20, 'a')), /a line is over/));
});
