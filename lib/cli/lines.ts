import type { TextDecoder } from 'node:util';
import { fileError } from '../io/files.js';
import { byteOrderMarkLength, decoderFor } from '../io/text.js';
import { codeOf } from '../support/describe.js';

/** In UTF-16 code units. */
const maxLineLength = 1 << 24;

const notText = 'is not text in UTF-8, nor in UTF-16 with a byte order mark: save it as UTF-8';

async function* decode(name: string, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  let start: Uint8Array = Buffer.alloc(0);
  try {
    for await (const chunk of chunks) {
      if (decoder !== undefined) {
        yield decoder.decode(chunk, { stream: true });
        continue;
      }
      start = Buffer.concat([start, chunk]);
      if (start.length >= byteOrderMarkLength) yield (decoder = decoderFor(start)).decode(start, { stream: true });
    }
    yield decoder?.decode() ?? decoderFor(start).decode(start);
  } catch (cause) {
    if (codeOf(cause) === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw new Error(`${name}: ${notText}`, { cause });
    throw fileError(name, cause);
  }
}

/** The lines of a text, in groups as they arrive. They may end in LF, CRLF or CR, and the last in nothing. */
export async function* readLines(name: string, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string[]> {
  let unfinished = '';
  let afterReturn = false;
  for await (const text of decode(name, chunks)) {
    if (text === '') continue;
    // UTF-16 with no mark, and most binary files, would pass as UTF-8.
    if (text.includes('\0')) throw new Error(`${name}: holds a NUL byte, so it ${notText}`);
    const lines = text.slice(afterReturn && text[0] === '\n' ? 1 : 0).split(/\r\n?|\n/);
    afterReturn = text.endsWith('\r');
    lines[0] = unfinished + lines[0];
    if (lines[0].length > maxLineLength) throw new Error(`${name}: a line is over ${maxLineLength} characters long`);
    unfinished = lines.pop() ?? '';
    // Files that were joined keep their marks.
    if (lines.length > 0) yield lines.map(withoutMark);
  }
  if (withoutMark(unfinished) !== '') yield [withoutMark(unfinished)];
}

function withoutMark(line: string): string {
  return line.replace(/^\ufeff/, '');
}
