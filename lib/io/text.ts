import { TextDecoder } from 'node:util';

/** The most bytes that `decoderFor` looks at. */
export const byteOrderMarkLength = 2;

/** Decodes UTF-8, or UTF-16 that has a byte order mark. It drops the mark, and throws on bytes that are neither. */
export function decoderFor([first, second]: Uint8Array): TextDecoder {
  let encoding = 'utf-8';
  if (first === 0xff && second === 0xfe) encoding = 'utf-16le';
  if (first === 0xfe && second === 0xff) encoding = 'utf-16be';
  return new TextDecoder(encoding, { fatal: true });
}
